//! Work that outlives a run: a memo of finished pieces, kept in SQLite.
//!
//! A long run is deterministic, and asks the memo for each piece before it does it. So resuming,
//! reusing a shorter run and reading prepared work are all the same thing: running again. A key
//! is a digest of all that its piece depends on, starting from [`VERSION`], so a stale piece is
//! never found.

mod store;

use std::fmt::Debug;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;
use synth_isa::description::Description;
use synth_isa::{Error, Machine};

use store::Store;

/// The release, and a digest of the code that searches and proves.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("SYNTH_BUILD"));

/// Finished pieces of work, by key. The default remembers nothing. It is cheap to clone.
///
/// A key is anything whose `Debug` form says all that the piece depends on.
#[derive(Clone, Debug, Default)]
pub struct Memo {
    files: Arc<Files>,
    scope: [u8; 32],
}

#[derive(Debug, Default)]
struct Files {
    writable: Option<Store>,
    prepared: Option<Store>,
    reused: AtomicU64,
}

impl Memo {
    /// Keeps pieces in `own`, which is made if need be and locked while the memo lives. Pieces
    /// are also taken from `prepared`, which any number of runs can read at once.
    pub fn open(writable: Option<&Path>, prepared: Option<&Path>) -> Result<Self, Error> {
        let prepared = prepared.map(Store::read_only).transpose()?;
        let writable = writable.map(Store::writable).transpose()?;
        let files = Arc::new(Files { writable, prepared, reused: AtomicU64::new(0) });
        Ok(Memo { files, scope: [0; 32] }.within(VERSION))
    }

    /// The memo of pieces that also depend on `context`, such as a [`meaning`] or some options.
    #[must_use]
    pub fn within(&self, context: impl Debug) -> Memo {
        Memo { files: Arc::clone(&self.files), scope: *digest((self.scope, context)).as_bytes() }
    }

    /// The piece under `key`. If there is none, `work` makes it and it is kept.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Debug,
        work: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        self.try_once(key, || Ok(work()))
    }

    /// [`Memo::once`], for work that can fail.
    pub fn try_once<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Debug,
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
pub fn meaning(description: &Description, machine: &Machine) -> Result<String, Error> {
    let form = (description.canonical()?, Vec::from_iter(machine.params()));
    Ok(blake3::hash(&serde_json::to_vec(&form).expect("plain data")).to_hex()[..32].into())
}

/// A digest of the `Debug` form, which means something only within one build.
pub fn digest(value: impl Debug) -> blake3::Hash {
    let mut text = Vec::new();
    write!(text, "{value:?}").expect("memory accepts any write");
    blake3::hash(&text)
}
