//! The crate through its public interface, one topic a module.

mod bundled;
mod code;
mod descriptions;
mod effects;
mod encodings;
mod errors;
mod expressions;
mod extends;
mod fixture;
mod limits;
