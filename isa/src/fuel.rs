//! A bound on the work of reading one description. Families, functions and aliases each have a
//! limit of their own, but they multiply.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::Diagnostic;
use crate::config::CONFIG;

/// The steps taken so far, which all copies share. By default there is no bound.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fuel(Option<Arc<AtomicUsize>>);

impl Fuel {
    pub(crate) fn bounded() -> Self {
        Fuel(Some(Arc::default()))
    }

    /// Takes some steps for the text at `span`.
    pub(crate) fn spend(&self, steps: usize, span: Range<usize>) -> Result<(), Diagnostic> {
        self.0.as_ref().map(|taken| taken.fetch_add(steps, Relaxed));
        if self.is_spent() {
            let message =
                format!("up to here, the file expands to more than {} parts", CONFIG.fuel);
            return Err(Diagnostic::limit(span, message));
        }
        Ok(())
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.as_ref().is_some_and(|taken| taken.load(Relaxed) > CONFIG.fuel)
    }
}
