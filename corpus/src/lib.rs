//! Programs as dataflow. One [`Graph`] stands for every naming, ordering and spacing of its
//! instructions: [`Dataflow::lift`] makes one from code, and [`Dataflow::assign`] gives it
//! registers again.

mod assign;
mod graph;
pub mod ir;
mod lift;
mod order;
mod signature;

pub use graph::{Graph, Node, Value};
pub use lift::{Boundary, MAX_BLOCK};
pub use signature::{Class, Dataflow, Signature, Slot};
