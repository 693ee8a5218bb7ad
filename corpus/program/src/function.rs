//! A function as a control-flow graph of basic blocks, and what each of its steps may touch.

use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use synth_isa::{Cost, Instruction, Live, Machine, Reg};

/// The reason to leave a function alone: control may arrive where its graph does not show it, or
/// the assembler may read it otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frozen {
    /// The statement at fault.
    pub origin: u64,
    /// What it is.
    pub reason: &'static str,
}

/// A position in [`Function::blocks`]. Blocks are numbered in the order of the file.
pub type BlockId = NodeIndex;

/// A function, or code that stands outside any.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol, or its first label.
    pub name: String,
    /// Its control-flow graph.
    pub blocks: DiGraph<Block, Edge>,
    /// Why nothing in it may be changed, and no fact holds for certain.
    pub frozen: Option<Frozen>,
    /// It is bare instructions, with no code before or after them to keep in order with.
    pub is_fragment: bool,
    /// What must keep its value throughout, such as the registers that an unwinder reads.
    pub always_live: Vec<Reg>,
    /// What it may take for a temporary when dead, in order of preference. A caller in the same
    /// file may count on any other register that the function leaves alone.
    pub scratch: Vec<Reg>,
    /// Those, and if no caller can know its code, the others that the convention lets it change.
    pub spare: Vec<Reg>,
}

/// How control passes from one block to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// To what follows it.
    Next,
    /// By its last step's jump.
    Taken,
}

/// Steps that run one after the other.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Only the last may jump.
    pub steps: Vec<Step>,
    /// Control may also arrive from elsewhere, with nothing known.
    pub is_entry: bool,
    /// What is live where control leaves the graph after it, if it may.
    pub exit: Option<Live>,
}

/// One thing that a program does.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The statement of a text that it comes from, or its address in an object file.
    pub origin: u64,
    /// What it is.
    pub action: Action,
}

/// What a step is, by how much may be done with it.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Straight-line code that may change.
    Free(Instruction),
    /// Straight-line code that must stay as it is written.
    Pinned(Instruction),
    /// It stays as it is written, with every bit that it reads, and no change reaches across it.
    /// It is a hint, is kept on request, or has an address that only the linker knows. The linker
    /// may even delete that, so nothing is known of a word that it makes.
    Placed(Instruction),
    /// A jump to a label. Its registers may change.
    Jump(Instruction),
    /// It stays as it is written, and is not reasoned about.
    Barrier(Arc<Barrier>),
}

/// What a call, a return or something unknown may do to registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    /// What it may read.
    pub reads: Live,
    /// What it may write.
    pub clobbers: Vec<Reg>,
    /// Those of them whose old values nothing reads afterwards.
    pub kills: Vec<Reg>,
    /// The operands of an instruction that is not reasoned about. Any may be an address.
    pub named: Vec<Reg>,
}

impl Barrier {
    pub(crate) fn reading(reads: Live) -> Self {
        Barrier { reads, clobbers: Vec::new(), kills: Vec::new(), named: Vec::new() }
    }
}

impl Action {
    /// Keeps straight-line code as it is written, with all that it reads.
    pub(crate) fn keep(&mut self) {
        if let Action::Free(instruction) | Action::Pinned(instruction) = self {
            *self = Action::Placed(instruction.clone());
        }
    }

    pub(crate) fn instruction(&self) -> Option<&Instruction> {
        match self {
            Action::Free(inst)
            | Action::Pinned(inst)
            | Action::Placed(inst)
            | Action::Jump(inst) => Some(inst),
            Action::Barrier(_) => None,
        }
    }
}

impl Step {
    /// Its instruction, unless it is a barrier.
    pub fn instruction(&self) -> Option<&Instruction> {
        self.action.instruction()
    }

    /// Its instruction, if that is straight-line code.
    pub fn straight(&self) -> Option<&Instruction> {
        match &self.action {
            Action::Free(inst) | Action::Pinned(inst) => Some(inst),
            Action::Placed(_) | Action::Jump(_) | Action::Barrier(_) => None,
        }
    }

    /// Its instruction, if that may change.
    pub fn free(&self) -> Option<&Instruction> {
        if let Action::Free(inst) = &self.action { Some(inst) } else { None }
    }

    /// Whether it may read `register`.
    pub fn reads(&self, machine: &Machine, register: Reg) -> bool {
        match (&self.action, self.instruction()) {
            (Action::Barrier(barrier), _) => barrier.reads.contains(register),
            (_, inst) => inst.is_some_and(|inst| reads(machine, inst).any(|read| read == register)),
        }
    }

    /// Whether it may write `register`.
    pub fn writes(&self, machine: &Machine, register: Reg) -> bool {
        match (&self.action, self.instruction()) {
            (Action::Barrier(barrier), _) => barrier.clobbers.contains(&register),
            (_, inst) => {
                inst.is_some_and(|inst| writes(machine, inst).any(|written| written == register))
            }
        }
    }
}

/// The registers that `instruction` reads.
pub fn reads(machine: &Machine, instruction: &Instruction) -> impl Iterator<Item = Reg> {
    machine[instruction.opcode]
        .effect
        .reads
        .iter()
        .filter_map(|&(port, _)| instruction.register(port))
}

/// The registers that `instruction` changes.
pub fn writes(machine: &Machine, instruction: &Instruction) -> impl Iterator<Item = Reg> {
    let ports = machine[instruction.opcode].effect.writes.iter();
    ports
        .filter_map(|&(port, _)| instruction.register(port))
        .filter(|&register| !machine[register].zero)
}

/// Whether `instruction` accesses a memory that may be volatile.
pub fn is_volatile(machine: &Machine, instruction: &Instruction) -> bool {
    machine[instruction.opcode].effect.accesses.iter().any(|&(memory, _)| machine[memory].volatile)
}

impl Function {
    /// Every step, in the order of the file.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.node_weights().flat_map(|block| &block.steps)
    }

    /// The cost of its instructions, without the barriers.
    pub fn cost(&self, machine: &Machine) -> Cost {
        machine.exact_total(self.steps().filter_map(Step::instruction))
    }

    /// The edges that lead backwards in `order`, as their two ends.
    pub fn back_edges(&self, order: &[BlockId]) -> impl Iterator<Item = (BlockId, BlockId)> {
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, block)| ranks[block.index()] = rank);
        let edges = self.blocks.raw_edges().iter().map(|edge| (edge.source(), edge.target()));
        edges.filter(move |(from, to)| ranks[from.index()] >= ranks[to.index()])
    }

    /// Every block, each after its predecessors except along the edges that close loops.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let mut order = Vec::with_capacity(self.blocks.node_count());
        let mut walk = DfsPostOrder::empty(&self.blocks);
        for root in self.blocks.node_indices() {
            walk.move_to(root);
            order.extend(std::iter::from_fn(|| walk.next(&self.blocks)));
        }
        order.reverse();
        order
    }
}
