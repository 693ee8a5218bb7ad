//! Code as data.
//!
//! A [`Program`] is a list of control-flow graphs, through which [`AbstractState`] flow forwards and
//! [`BitLiveness`] backwards. One dataflow [`Graph`] stands for every naming, order and spacing of some
//! instructions: [`Windows`] and [`Dataflow::lift`] make one from code, and register allocation,
//! [`Dataflow::regalloc`], turns it back.

mod abstract_state;
mod census;
mod config;
mod function;
mod graph;
mod liveness;
mod program;
mod window;
mod worklist;

pub use abstract_state::{AbstractState, Assumption, Branches, Fact};
pub use census::{Census, Tally};
pub use function::{
    Action, Barrier, Block, BlockId, Edge, Frozen, Function, Step, is_volatile, reads, writes,
};
pub use graph::{
    Around, Boundary, Class, Dataflow, Graph, GraphBits, Location, MAX_BLOCK, Node, Signature,
    Slot, Value,
};
pub use liveness::{BitLiveness, live_before, step_backward, transfer_backward};
pub use program::{
    Draft, Item, Label, Program, Referent, Surroundings, Trace, Transfer, Unknown, trace_addresses,
};
pub use window::{MAX_WINDOW, Window, WindowCode, Windows};
