//! What is particular to one platform, and cannot be said in a description.

pub mod riscv;
