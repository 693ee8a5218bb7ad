//! The code to improve, as instructions, as a graph and as terms.

use std::collections::BTreeSet;

use synth_check::within;
use synth_isa::execute::{Run, Start, Unknown};
use synth_isa::term::{BinaryOp, Question, TermId, UnaryOp, Width};
use synth_isa::{Claim, Error, FileId, Immediate, Instruction, Machine, Obligation, Operand, Reg};
use synth_program::{Boundary, Class, Dataflow, Graph, reads, writes};
use synth_solver::{Answer, decide};

use crate::alphabet;
use crate::config::CONFIG;

/// Code, with what is live after it and what is assumed before it.
#[derive(Clone, Debug)]
pub struct Fragment<'m> {
    /// The claim that the code can stand for itself.
    pub claim: Claim,
    pub graph: Graph,
    pub boundary: Boundary,
    pub start: Start<'m>,
    pub run: Run,
    /// The claim's assumptions, and those under which the code is defined and gives no poison.
    pub assumptions: Vec<TermId>,
    /// The live bits of each register that it writes, at the end.
    pub results: Vec<TermId>,
    /// The term of each of the graph's immediates.
    pub immediates: Vec<TermId>,
}

impl<'m> Fragment<'m> {
    /// The code `code`, in the place of `context.before`.
    pub fn new(
        dataflow: &Dataflow<'m>,
        context: &Claim,
        code: &[Instruction],
    ) -> Result<Self, Error> {
        let machine = dataflow.machine;
        let claim = Claim { before: code.to_vec(), after: Vec::new(), ..context.clone() };
        let (mut graph, mut boundary) = dataflow.lift(code, &claim.live);
        // The original comes second, so that assumptions still find its symbols.
        let both = Claim { after: context.before.clone(), ..claim.clone() };
        let Obligation { mut start, before: run, mut assumptions, premises, .. } =
            both.obligation(machine)?;
        assumptions.extend(premises);
        let files = machine.files().filter(|_| machine.values().is_none());
        let blanks = files.flat_map(|file| blank_registers(dataflow, &boundary, file));
        for register in [assumed_registers(&start, &assumptions), blanks.collect()].concat() {
            if !boundary.inputs.contains(&Some(register)) {
                boundary.inputs.push(Some(register));
                graph.inputs.push(Class::Register(machine[register].file));
                start.register(register);
            }
        }

        let mut results = Vec::new();
        for &register in boundary.outputs.iter().flatten() {
            let whole = run.register(&mut start, register);
            let live = start.terms.constant(claim.live.bits(register), machine[register].width);
            results.push(start.terms.binary(BinaryOp::And, whole, live));
        }
        let mut immediates = vec![None; graph.immediates.len()];
        for (index, kind) in alphabet::immediates(dataflow, &graph) {
            immediates[index] = Some(match &graph.immediates[index] {
                Operand::Symbolic(expr) => {
                    start.immediate(expr, kind.width).map_err(|fault| Error::new(fault.message))?
                }
                Operand::Constant(word) => start.terms.constant(*word, kind.width),
                Operand::Register(_) => unreachable!("a register is no immediate"),
            });
        }
        let immediates = immediates.into_iter().flatten().collect();
        let graph = graph.without_dead_nodes();
        Ok(Fragment { claim, graph, boundary, start, run, assumptions, results, immediates })
    }

    pub fn code(&self) -> &[Instruction] {
        &self.claim.before
    }

    /// Whether each name that `code` reads has a value there. Registers always have one.
    pub fn can_supply(&self, code: &[Instruction]) -> bool {
        let machine = self.start.machine;
        machine.values().is_none() || inputs(machine, code).is_subset(&inputs(machine, self.code()))
    }

    /// Whether every live result must be matched on every sample. One that is poison need not be.
    pub fn is_exact(&self) -> bool {
        if !self.start.machine.is_partial() {
            return true;
        }
        let (mut start, mut run) = (self.start.clone(), self.run.clone());
        let outputs = self.boundary.outputs.iter().flatten();
        let sound: Vec<_> = outputs.filter_map(|&reg| run.observe(&mut start, reg).sound).collect();
        let is_poison = |var: &(&Unknown, &TermId)| matches!(var.0, Unknown::IsPoison(_));
        let flags = start.unknowns().zip(start.terms.vars()).filter(is_poison);
        let (flags, mut terms) = (Vec::from_iter(flags.map(|var| *var.1)), start.terms);
        let words = flags.into_iter().map(|flag| terms.unary(UnaryOp::Not, flag));
        let assumptions = words.chain(self.assumptions.iter().copied()).collect();
        let pairs = sound.into_iter().map(|bit| (terms.constant(1, 1), bit)).collect();
        is_proved(&Question { terms, assumptions, pairs })
    }

    /// Whether the assumptions, and the operands that it stands in, keep `word` within `kind`.
    pub fn always_fits(&self, word: TermId, kind: Immediate) -> bool {
        if self.start.terms.width(word) != kind.width {
            return false;
        }
        let mut terms = self.start.terms.clone();
        let pairs = vec![(terms.constant(1, 1), kind.accepts_term(&mut terms, word))];
        is_proved(&Question { terms, assumptions: self.assumptions.clone(), pairs })
    }

    /// Each unknown of the start state, and its width.
    pub fn unknowns(&self) -> impl Iterator<Item = (&Unknown, Width)> {
        let widths = self.start.terms.vars().iter().map(|&var| self.start.terms.width(var));
        self.start.unknowns().zip(widths)
    }
}

fn is_proved(question: &Question) -> bool {
    matches!(decide(question, &within(CONFIG.fit_work)), Answer::Equal(_))
}

/// The registers that `code` reads before it writes them.
fn inputs(machine: &Machine, code: &[Instruction]) -> BTreeSet<Reg> {
    code.iter().rev().fold(BTreeSet::new(), |mut live, inst| {
        writes(machine, inst).for_each(|written| _ = live.remove(&written));
        live.extend(reads(machine, inst));
        live
    })
}

/// The registers that the assumptions are about. Other code may find a use for them.
fn assumed_registers(start: &Start<'_>, assumptions: &[TermId]) -> Vec<Reg> {
    let reached = start.terms.reachable(assumptions.iter().copied());
    let assumed = start.unknowns().zip(start.terms.vars()).filter(|(_, var)| reached[var.index()]);
    let register = |(unknown, _): (&Unknown, _)| {
        if let Unknown::Register(reg) = *unknown { Some(reg) } else { None }
    };
    assumed.filter_map(register).collect()
}

/// Registers for an instruction to read and then ignore, as `xor r0, r0` does. Any one will do,
/// unless the instruction also overwrites it.
fn blank_registers(dataflow: &Dataflow<'_>, boundary: &Boundary, file: FileId) -> Vec<Reg> {
    let machine = dataflow.machine;
    let overwrites = machine.opcodes().map(|opcode| dataflow.signature(opcode)).any(|signature| {
        signature.results.iter().any(|&(port, class)| {
            class == Class::Register(file) && signature.args.iter().any(|arg| arg.0 == port)
        })
    });
    let is_in_file = |register: &Reg| machine[*register].file == file;
    let writable = || boundary.writable.iter().copied().filter(is_in_file);
    let mut blanks = Vec::new();
    if overwrites {
        let is_output = |register: &Reg| boundary.outputs.contains(&Some(*register));
        let is_spare =
            |register: &Reg| !is_output(register) && !boundary.inputs.contains(&Some(*register));
        blanks.extend(
            writable()
                .filter(is_output)
                .chain(writable().filter(is_spare).take(CONFIG.spare_blanks)),
        );
    }
    if machine[file].zero.is_none()
        && !boundary.inputs.iter().flatten().chain(&blanks).any(is_in_file)
    {
        blanks.extend(writable().chain(machine[file].registers.iter().copied()).next());
    }
    blanks
}
