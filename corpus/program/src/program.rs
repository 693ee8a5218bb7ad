//! Whole programs: functions as control-flow graphs of steps.
//!
//! A reader turns text or an object file into `draft`s. `addresses` finds the jumps that are
//! computed, `calls` works out what each call and return may touch, and `blocks` cuts a draft into
//! its graph. Whatever is not understood is a [`crate::Barrier`].

mod addresses;
mod blocks;
mod call_graph;
mod calls;
mod draft;

use std::collections::BTreeMap;

pub use addresses::{Referent, Trace, trace_addresses};
pub use draft::{Draft, Item, Label, Transfer, Unknown};
use synth_isa::{Live, Machine};

use crate::Function;

/// The functions of one file.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// In the order of the file.
    pub functions: Vec<Function>,
    /// How often each mnemonic stands that is not reasoned about.
    pub unread: BTreeMap<String, usize>,
}

/// What is known of the code around a file.
#[derive(Clone, Debug)]
pub struct Surroundings {
    /// What matters where control runs off the file's end.
    pub live_out: Live,
    /// Whether that code, and the file's own, follows the calling convention.
    pub trusts_convention: bool,
}

impl Surroundings {
    /// Code of which nothing is known.
    pub fn unknown(live_out: Live) -> Self {
        Surroundings { live_out, trusts_convention: false }
    }

    /// Those of compiled code that is only studied.
    pub fn conventional(machine: &Machine) -> Self {
        Surroundings { live_out: Live::all(machine), trusts_convention: true }
    }
}

impl Program {
    /// `aliases` are other names for places in the file.
    pub fn new(
        machine: &Machine,
        drafts: &[Draft],
        aliases: &[&str],
        surroundings: &Surroundings,
    ) -> Self {
        Program {
            functions: calls::link(machine, drafts, aliases, surroundings),
            unread: BTreeMap::new(),
        }
    }
}
