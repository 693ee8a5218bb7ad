//! What a machine is.
pub mod term;
