//! Liveness, bit by bit: which bits of which registers can still affect what a program does.
//! It flows backwards through the instructions' terms, and errs towards live.

use petgraph::Direction::{Incoming, Outgoing};
use smallvec::SmallVec;
use synth_isa::term::{BinaryOp, KnownBits, Term, TermId, Terms, UnaryOp, mask};
use synth_isa::{Binding, Holds, Instruction, Live, Machine};

use crate::worklist::Worklist;
use crate::{Action, BlockId, Function, Step, reads, writes};

/// What is live at the edges of a function's blocks.
#[derive(Clone, Debug)]
pub struct BitLiveness {
    /// Only accesses and jumps are observed, and not what is passed to other code.
    is_local: bool,
    before: Vec<Live>,
    after: Vec<Live>,
}

impl BitLiveness {
    /// The least that is consistent.
    pub fn of(machine: &Machine, function: &Function) -> Self {
        Self::solve(machine, function, false)
    }

    /// What reaches one of the function's own accesses or jumps.
    pub fn of_accesses(machine: &Machine, function: &Function) -> Self {
        Self::solve(machine, function, true)
    }

    fn solve(machine: &Machine, function: &Function, is_local: bool) -> Self {
        let none = vec![Live::none(machine); function.blocks.node_count()];
        let mut demands = BitLiveness { is_local, before: none.clone(), after: none };
        demands.settle(machine, function, []);
        demands
    }

    /// Also makes some registers live after some blocks, and whatever they come from.
    pub fn settle(
        &mut self,
        machine: &Machine,
        function: &Function,
        seeds: impl IntoIterator<Item = (BlockId, Live)>,
    ) {
        let blocks = &function.blocks;
        seeds
            .into_iter()
            .for_each(|(block, live)| unite(machine, &mut self.after[block.index()], &live));
        let mut pending = Worklist::new(function.reverse_postorder().into_iter().rev().collect());
        while let Some(block) = pending.pop() {
            let after = &mut self.after[block.index()];
            let successors =
                blocks.neighbors_directed(block, Outgoing).map(|next| &self.before[next.index()]);
            successors.for_each(|live| unite(machine, after, live));
            if !self.is_local {
                blocks[block].exit.iter().for_each(|live| unite(machine, after, live));
                keep(machine, function, after);
            }
            let live = self.before_steps(machine, function, block, &blocks[block].steps);
            if live != self.before[block.index()] {
                self.before[block.index()] = live;
                blocks
                    .neighbors_directed(block, Incoming)
                    .for_each(|earlier| pending.push(earlier));
            }
        }
    }

    /// Also makes `live` live wherever the function is left.
    pub(crate) fn settle_exits(&mut self, machine: &Machine, function: &Function, live: &Live) {
        let exits =
            function.blocks.node_indices().filter(|&block| function.blocks[block].exit.is_some());
        self.settle(machine, function, exits.map(|block| (block, live.clone())));
    }

    /// What is live at a block's start.
    pub fn before(&self, block: BlockId) -> &Live {
        &self.before[block.index()]
    }

    /// What is live at its end.
    pub fn after(&self, block: BlockId) -> &Live {
        &self.after[block.index()]
    }

    /// What is live before `steps`, if they end `block`.
    pub fn before_steps(
        &self,
        machine: &Machine,
        function: &Function,
        block: BlockId,
        steps: &[Step],
    ) -> Live {
        let mut live = self.after(block).clone();
        for step in steps.iter().rev() {
            match &step.action {
                Action::Barrier(barrier) if self.is_local => {
                    barrier.kills.iter().for_each(|&reg| live.set(reg, 0));
                    unite(machine, &mut live, &Live::of(machine, barrier.named.iter().copied()));
                }
                _ if self.is_local => instruction_back(machine, step, &mut live),
                _ => step_backward(machine, function, step, &mut live),
            }
        }
        live
    }

    /// What is live before each of its steps, and then at its end.
    pub fn within(&self, machine: &Machine, function: &Function, block: BlockId) -> Vec<Live> {
        let mut live = self.after(block).clone();
        let mut all = vec![live.clone()];
        for step in function.blocks[block].steps.iter().rev() {
            step_backward(machine, function, step, &mut live);
            all.push(live.clone());
        }
        all.reverse();
        all
    }
}

/// Turns what is live after a step of `function` into what is live before it.
pub fn step_backward(machine: &Machine, function: &Function, step: &Step, live: &mut Live) {
    if let Action::Barrier(barrier) = &step.action {
        barrier.kills.iter().for_each(|&register| live.set(register, 0));
        unite(machine, live, &barrier.reads);
    }
    instruction_back(machine, step, live);
    keep(machine, function, live);
}

/// What is live before straight-line `code`, given what is live after it.
pub fn live_before<'c>(
    machine: &Machine,
    code: impl IntoIterator<Item = &'c Instruction, IntoIter: DoubleEndedIterator>,
    after: &Live,
) -> Live {
    let mut live = after.clone();
    code.into_iter().rev().for_each(|inst| transfer_backward(machine, inst, &mut live));
    live
}

fn instruction_back(machine: &Machine, step: &Step, live: &mut Live) {
    let Some(instruction) = step.instruction() else { return };
    let is_used = writes(machine, instruction).any(|reg| live.contains(reg));
    transfer_backward(machine, instruction, live);
    for reg in reads(machine, instruction).filter(|&reg| !machine[reg].zero) {
        if matches!(step.action, Action::Placed(_)) {
            live.set(reg, mask(machine[reg].width));
        } else if is_used && !live.contains(reg) && machine.has_volatile_memory() {
            // The result depends on it for the order of accesses, though none of its bits do.
            live.set(reg, 1);
        }
    }
}

/// Turns what is live after an instruction into what is live before it. Whatever reaches an
/// address, memory, the stack, a jump or undefined behaviour is wholly live.
pub fn transfer_backward(machine: &Machine, instruction: &Instruction, live: &mut Live) {
    let effect = &machine[instruction.opcode].effect;
    let terms = &effect.terms;
    let mut demanded: SmallVec<u64, 24> =
        SmallVec::from_iter(std::iter::repeat_n(0, terms.ids().len()));
    for &(port, value) in effect.writes.iter().rev() {
        let register = instruction.register(port);
        demanded[value.index()] |=
            register.map_or(u64::MAX, |reg| if machine[reg].zero { 0 } else { live.bits(reg) });
        register.inspect(|&reg| live.set(reg, 0));
    }
    let jump = effect.control.and_then(|control| control.jump);
    let accesses = effect.accesses.iter().map(|&(_, access)| access);
    for root in accesses
        .chain(jump.into_iter().flat_map(|jump| jump.condition.into_iter().chain([jump.target])))
    {
        demanded[root.index()] = u64::MAX;
    }
    // Poison spreads from an operand even if none of its bits do.
    let spreads = machine.is_partial() && demanded.iter().any(|&bits| bits != 0);
    let holds_poison =
        |port| instruction.register(port).is_some_and(|reg| machine[reg].holds != Holds::Word);
    for &(port, leaf) in &effect.reads {
        if effect.partial.is_some() || spreads && holds_poison(port) {
            demanded[leaf.index()] = u64::MAX;
        }
    }
    demand_operands(terms, &immediates_known(machine, instruction), &mut demanded);
    for &(port, leaf) in &effect.reads {
        if let Some(register) = instruction.register(port).filter(|&reg| !machine[reg].zero) {
            live.set(
                register,
                live.bits(register) | demanded[leaf.index()] & mask(terms.width(leaf)),
            );
        }
    }
}

/// Adds `more` to `live`.
pub fn unite(machine: &Machine, live: &mut Live, more: &Live) {
    machine
        .registers()
        .for_each(|register| live.set(register, live.bits(register) | more.bits(register)));
}

fn keep(machine: &Machine, function: &Function, live: &mut Live) {
    function
        .always_live
        .iter()
        .for_each(|&register| live.set(register, mask(machine[register].width)));
}

/// What the instruction's own constants settle of each of its terms.
fn immediates_known(machine: &Machine, instruction: &Instruction) -> SmallVec<KnownBits, 24> {
    let effect = &machine[instruction.opcode].effect;
    let mut known = SmallVec::<KnownBits, 24>::new();
    for id in effect.terms.ids() {
        known.push(match instruction.binding(effect, id) {
            Some(Binding::Constant(word)) => KnownBits::constant(word),
            _ => KnownBits::of(&effect.terms, id, |operand| known[operand.index()]),
        });
    }
    known
}

/// Passes what is demanded of each term on to the terms below it.
pub(crate) fn demand_operands(terms: &Terms, known: &[KnownBits], demanded: &mut [u64]) {
    for id in terms.ids().rev() {
        let bits = demanded[id.index()] & mask(terms.width(id));
        if bits != 0 {
            pass_on(terms, id, bits, known, |operand, bits| demanded[operand.index()] |= bits);
        }
    }
}

/// Tells `demand` the bits of each operand that `bits` of a term depend on.
fn pass_on(
    terms: &Terms,
    id: TermId,
    bits: u64,
    known: &[KnownBits],
    mut demand: impl FnMut(TermId, u64),
) {
    use BinaryOp::*;
    let (width, below) = (terms.width(id), mask(bits.ilog2() + 1));
    let constant = |operand: TermId| known[operand.index()].as_const();
    let mut both = |a, of_a, b, of_b| {
        demand(a, of_a);
        demand(b, of_b);
    };
    match terms[id] {
        Term::Const(_) | Term::Var(_) | Term::Memory(..) => {}
        Term::Unary(UnaryOp::Not, a) | Term::ZeroExtend(a) => demand(a, bits),
        Term::Unary(UnaryOp::Neg, a) => demand(a, below),
        Term::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount, a) => demand(a, u64::MAX),
        Term::Binary(op @ (And | Or), a, b) => {
            let through = |other| {
                constant(other).map_or(bits, |word| bits & if op == And { word } else { !word })
            };
            both(a, through(b), b, through(a));
        }
        Term::Binary(Xor, a, b) => both(a, bits, b, bits),
        Term::Binary(Add | Sub, a, b) => both(a, below, b, below),
        Term::Binary(Mul, a, b) => {
            let through =
                |other| below.unbounded_shr(constant(other).map_or(0, u64::trailing_zeros));
            both(a, through(b), b, through(a));
        }
        Term::Binary(op @ (Shl | LShr | AShr), a, b) => {
            let count = constant(b).map(|count| count.min(width.into()) as u32);
            let moved = match (op, count) {
                (Shl, Some(count)) => bits.unbounded_shr(count),
                (Shl, None) => below,
                (_, Some(count)) => {
                    let sign = op == AShr && bits & !mask(width - count) != 0;
                    bits.unbounded_shl(count) | u64::from(sign) << (width - 1)
                }
                (_, None) => u64::MAX << bits.trailing_zeros(),
            };
            both(a, moved, b, u64::MAX);
        }
        Term::Binary(UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem, a, b)
        | Term::Compare(_, a, b)
        | Term::Load(a, b) => {
            both(a, u64::MAX, b, u64::MAX);
        }
        Term::Ite(bit, a, b) => {
            both(a, bits, b, bits);
            demand(bit, 1);
        }
        Term::Extract(a, low) => demand(a, bits << low),
        Term::SignExtend(a) => {
            let top = terms.width(a) - 1;
            demand(a, bits | u64::from(bits >> top != 0) << top);
        }
        Term::Concat(high, low) => both(high, bits >> terms.width(low), low, bits),
        Term::Store(_, address, value) => both(address, u64::MAX, value, u64::MAX),
    }
}
