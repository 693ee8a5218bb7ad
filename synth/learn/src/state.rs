//! Work that outlives a run: a memo of finished pieces, kept in SQLite.
//!
//! A long run is deterministic, and asks the memo for each piece before it does it. So resuming,
//! reusing a shorter run and reading prepared work are all the same thing: running again.
//!
//! Keys and pieces are serialized in postcard's documented wire format.
//! A piece is filed under a chain of BLAKE3 hashes, each keyed by the one before and the first by
//! zeros: of [`VERSION`], of each context given to [`Memo::within`], and of the piece's key. So a
//! stale piece is never found. The format records no types, so where keys of different types share
//! a context, each starts with a name.

#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use synth_isa::description::Description;
use synth_isa::{Error, Machine};

/// The release, and a digest of the code that searches and proves.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SYNTH_BUILD"));

/// Finished pieces of work, by key. The default remembers nothing. It is cheap to clone.
/// A key, with its contexts, must say all that its piece depends on.
#[derive(Clone, Debug, Default)]
pub struct Memo {
    files: Arc<Files>,
    scope: Key,
}

#[derive(Debug, Default)]
struct Files {
    writable: Option<Box<dyn Store>>,
    prepared: Option<Box<dyn Store>>,
    reused: AtomicU64,
}

type Key = [u8; 32];

/// A file of values by key.
trait Store: std::fmt::Debug + Send + Sync {
    fn get(&self, key: &Key) -> Result<Option<Vec<u8>>, Error>;
    fn put(&self, key: &Key, value: &[u8]) -> Result<(), Error>;
    /// The error for a value that cannot be read.
    fn damaged(&self) -> Error;
}

impl Memo {
    /// The memo of pieces that also depend on `context`, such as a machine or some options.
    #[must_use]
    pub fn within(&self, context: impl Serialize) -> Memo {
        let scope =
            blake3::keyed_hash(&self.scope, &postcard::to_vec(&context).expect("plain data"));
        Memo { files: Arc::clone(&self.files), scope: scope.into() }
    }

    /// The piece under `key`. If there is none, `work` makes it and it is kept.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Serialize,
        work: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        self.try_once(key, || Ok(work()))
    }

    /// [`Memo::once`], for work that can fail.
    pub fn try_once<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Serialize,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Files { writable, prepared, reused } = &*self.files;
        if writable.is_none() && prepared.is_none() {
            return work();
        }
        let key = self.within(key).scope;
        for store in writable.iter().chain(prepared) {
            if let Some(bytes) = store.get(&key)? {
                reused.fetch_add(1, Ordering::Relaxed);
                return postcard::from_bytes(&bytes).map_err(|_| store.damaged());
            }
        }
        let piece = work()?;
        if let Some(store) = writable {
            store.put(&key, &postcard::to_vec(&piece).expect("plain data"))?;
        }
        Ok(piece)
    }

    /// How many pieces were found, in all scopes.
    pub fn reused(&self) -> u64 {
        self.files.reused.load(Ordering::Relaxed)
    }
}

/// What saved work knows a machine by: a digest of its description's canonical form and its
/// parameters, in JSON.
pub(crate) fn meaning(description: &Description, machine: &Machine) -> Result<String, Error> {
    let form = (description.canonical()?, Vec::from_iter(machine.params()));
    Ok(blake3::hash(&serde_json::to_vec(&form).expect("plain data")).to_hex()[..32].into())
}
