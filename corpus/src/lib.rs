//! Real programs, and their dataflow.
//!
//! An [`Assembly`] text or an object file becomes a [`Program`] of control-flow graphs, through
//! which [`Facts`] flow forwards and [`Demands`] backwards. One [`Graph`] stands for every naming,
//! ordering and spacing of some instructions: [`Windows`] and [`Dataflow::lift`] make one from
//! code, and [`Dataflow::assign`] gives it registers again.

mod assembly;
mod assign;
mod binary;
mod census;
mod demand;
#[cfg(target_os = "linux")]
pub mod emulate;
mod facts;
mod graph;
pub mod ir;
mod lift;
mod order;
mod program;
mod signature;
mod switch;
mod symbols;
mod window;
mod worklist;

pub use assembly::{Architecture, Assembly};
pub use census::{Census, Tally};
pub use demand::{Demands, run_back, step_back};
pub use facts::{Assumption, Branches, Fact, Facts};
pub use graph::{Graph, Node, Value};
pub use lift::{Boundary, MAX_BLOCK};
pub use program::{
    Action, Barrier, Block, BlockId, Edge, Frozen, Function, Program, Step, Surroundings,
    exact_cost, reads, writes,
};
pub use signature::{Class, Dataflow, Signature, Slot};
pub use switch::turns_off;
pub use symbols::Symbols;
pub use window::{MAX_WINDOW, Spelled, Window, Windows};
