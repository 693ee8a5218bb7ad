//! Reads and writes real programs: [`Assembly`] text, LLVM [`ir`], and ELF files or their listings
//! ([`binary`]). [`harvest`] counts the windows of any of them.

mod assembly;
pub mod binary;
mod config;
pub mod harvest;
pub mod ir;
mod switch;
mod symbols;
mod target;

pub use assembly::Assembly;
use switch::turns_off;
pub use symbols::Symbols;
pub use target::riscv::Architecture;
