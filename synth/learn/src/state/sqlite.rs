//! One SQLite file of values by key. A value is there whole or not at all.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, params};
use synth_isa::{Error, ErrorKind};

use super::{Files, Key, Memo, Store, VERSION};

/// What SQLite's header says of our files.
const APPLICATION: i32 = i32::from_be_bytes(*b"synt");
const FORMAT: i32 = 1;

/// SQLite limits a value's size, so a large one takes several rows.
const ROW_BYTES: usize = 8 << 20;

/// A run that was just killed may take a moment to let go of its file.
const PATIENCE: Duration = Duration::from_secs(2);

impl Memo {
    /// Keeps pieces in `state`, which is made if need be and locked while the memo lives. Pieces
    /// are also taken from `prepared`, which any number of runs can read at once.
    pub fn open(state: Option<&Path>, prepared: Option<&Path>) -> Result<Self, Error> {
        let boxed = |database| Box::new(database) as Box<dyn Store>;
        let prepared = prepared.map(Database::read_only).transpose()?.map(boxed);
        let writable = state.map(Database::writable).transpose()?.map(boxed);
        let files = Files { writable, prepared, ..Files::default() };
        Ok(Memo { files: files.into(), ..Memo::default() }.within(VERSION))
    }
}

#[derive(Debug)]
struct Database {
    path: PathBuf,
    connection: Mutex<Connection>,
    is_writable: bool,
}

impl Database {
    fn read_only(path: &Path) -> Result<Self, Error> {
        let mut store = Self::connect(path, "", OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let read = store.lock().execute_batch("SELECT count(*) FROM sqlite_schema");
        let code = read.err().and_then(|error| error.sqlite_error_code());
        if matches!(code, Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) {
            store = Self::interrupted(path)?;
        }
        if store.is_blank()? { Err(store.fault("it holds no work yet")) } else { Ok(store) }
    }

    /// Reads what an interrupted run left, in a folder where SQLite cannot make the index of the
    /// log. An exclusive connection keeps that in memory, and with no locks it keeps nobody out.
    fn interrupted(path: &Path) -> Result<Self, Error> {
        let mut log = path
            .canonicalize()
            .map_err(|error| fault(ErrorKind::Io, path, error))?
            .into_os_string();
        log.push("-wal");
        let query = if Path::new(&log).exists() { "vfs=unix-none" } else { "immutable=1" };
        let store = Self::connect(path, query, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        store.with(|db| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true))?;
        store.with(|db| db.execute_batch("PRAGMA locking_mode = EXCLUSIVE"))?;
        Ok(store)
    }

    /// With the file locked, the log needs no shared memory, and so works over a network. A
    /// commit is then one write, which outlasts the process without waiting for the disk.
    fn writable(path: &Path) -> Result<Self, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut store = Self::connect(path, "", flags)?;
        store.with(|db| db.execute_batch("PRAGMA locking_mode = EXCLUSIVE"))?;
        if store.is_blank()? {
            store.with(|db| {
                db.execute_batch(&format!(
                    "BEGIN;
                     PRAGMA application_id = {APPLICATION};
                     PRAGMA user_version = {FORMAT};
                     CREATE TABLE work (key BLOB, position INTEGER, bytes BLOB NOT NULL,
                                        PRIMARY KEY (key, position));
                     COMMIT"
                ))
            })?;
        }
        store.with(|db| {
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE; COMMIT",
            )
        })?;
        store.is_writable = true;
        Ok(store)
    }

    fn connect(path: &Path, query: &str, flags: OpenFlags) -> Result<Self, Error> {
        // SQLite gives some relative names, such as `:memory:`, a meaning of their own.
        let name = Path::new(".").join(path).into_os_string().into_encoded_bytes();
        let escaped: String = name.iter().map(|byte| format!("%{byte:02x}")).collect();
        let connection = Connection::open_with_flags(
            format!("file:{escaped}?{query}"),
            flags | OpenFlags::SQLITE_OPEN_URI,
        )
        .map_err(|error| fault(kind(&error), path, cause(&error)))?;
        let store =
            Database { path: path.into(), connection: connection.into(), is_writable: false };
        store.with(|db| db.busy_timeout(PATIENCE))?;
        Ok(store)
    }

    /// Fails if the file holds anything but work in our format.
    fn is_blank(&self) -> Result<bool, Error> {
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                      FROM pragma_application_id, pragma_user_version";
        match self.with(|db| db.query_row(header, [], |row| <(i32, i32, i32)>::try_from(row)))? {
            (0, 0, 0) => Ok(true),
            (APPLICATION, FORMAT, _) => Ok(false),
            (APPLICATION, format, _) => {
                Err(self.fault(format!("it has format {format}, and this release reads {FORMAT}")))
            }
            _ => Err(self.fault(FOREIGN)),
        }
    }

    fn with<T>(
        &self,
        act: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        act(&mut self.lock()).map_err(|error| fault(kind(&error), &self.path, cause(&error)))
    }

    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        fault(ErrorKind::Input, &self.path, cause)
    }
}

impl Store for Database {
    /// A value's last row is its checksum.
    fn get(&self, key: &Key) -> Result<Option<Vec<u8>>, Error> {
        let mut bytes = Vec::new();
        self.with(|db| {
            let mut select =
                db.prepare_cached("SELECT bytes FROM work WHERE key = ? ORDER BY position")?;
            let mut rows = select.query([key])?;
            while let Some(row) = rows.next()? {
                bytes.extend_from_slice(row.get_ref(0)?.as_bytes()?);
            }
            Ok(())
        })?;
        match bytes.split_last_chunk() {
            None if bytes.is_empty() => Ok(None),
            Some((value, sum)) if blake3::keyed_hash(key, value).as_bytes() == sum => {
                bytes.truncate(value.len());
                Ok(Some(bytes))
            }
            _ => Err(self.damaged()),
        }
    }

    fn put(&self, key: &Key, value: &[u8]) -> Result<(), Error> {
        let sum = blake3::keyed_hash(key, value);
        self.with(|db| {
            let transaction = db.transaction()?;
            // Two threads may have done the same piece, and its timings then differ.
            transaction.prepare_cached("DELETE FROM work WHERE key = ?")?.execute([key])?;
            let rows = value.chunks(ROW_BYTES).chain([sum.as_slice()]);
            for (bytes, position) in rows.zip(0..) {
                let mut insert = transaction.prepare_cached("INSERT INTO work VALUES (?, ?, ?)")?;
                insert.execute(params![key, position, bytes])?;
            }
            transaction.commit()
        })
    }

    fn damaged(&self) -> Error {
        self.fault(DAMAGED)
    }
}

impl Drop for Database {
    /// Leaves one file, which many can read from a folder that they cannot write to. If that
    /// fails, the log stays beside it and nothing is lost.
    fn drop(&mut self) {
        if self.is_writable {
            _ = self.lock().execute_batch("PRAGMA journal_mode = DELETE");
        }
    }
}

const FOREIGN: &str = "it is not a state file of synth";
const DAMAGED: &str = "it is damaged; delete it to start again";

fn cause(error: &rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another run is using it; give each its own".into()
        }
        Some(ErrorCode::DiskFull) => "the disk is full; make room, and run again to resume".into(),
        Some(ErrorCode::SystemIoFailure) => {
            "the disk failed, or a quota is reached; mend that, and run again to resume".into()
        }
        Some(ErrorCode::NotADatabase) => FOREIGN.into(),
        Some(ErrorCode::DatabaseCorrupt) => DAMAGED.into(),
        Some(ErrorCode::CannotOpen) => "it cannot be opened as a file".into(),
        _ => error.to_string(),
    }
}

fn kind(error: &rusqlite::Error) -> ErrorKind {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => ErrorKind::StateInUse,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => ErrorKind::Input,
        _ => ErrorKind::Io,
    }
}

fn fault(kind: ErrorKind, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::of(kind, format!("cannot use the state in {}: {cause}", path.display()))
}
