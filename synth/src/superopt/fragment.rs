//! The code to improve, as instructions, as a graph and as terms.

use synth_corpus::{Boundary, Class, Dataflow, Graph, Slot};
use synth_isa::execute::{Run, Start, Unknown};
use synth_isa::term::{TermId, Width};
use synth_isa::{Claim, Error, Instruction, Obligation, Operand};

/// Code, with what is live after it and what is assumed before it.
#[derive(Clone, Debug)]
pub struct Fragment<'m> {
    /// The claim that the code can stand for itself.
    pub claim: Claim,
    pub graph: Graph,
    pub boundary: Boundary,
    pub start: Start<'m>,
    pub run: Run,
    pub assumptions: Vec<TermId>,
    /// The live bits of each register that it writes, at the end.
    pub results: Vec<TermId>,
    /// The term of each of the graph's immediates, and a slot that it fills.
    pub immediates: Vec<(TermId, Slot)>,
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
        // An instruction may need an operand whose value it then ignores, as `xor r0, r0` does.
        for file in machine.files().filter(|&file| machine[file].zero.is_none()) {
            if !graph.inputs.contains(&Class::Register(file)) {
                let mut registers = boundary.writable.iter().chain(&machine[file].registers);
                boundary.inputs.push(registers.find(|&&own| machine[own].file == file).copied());
                graph.inputs.push(Class::Register(file));
            }
        }
        // The original comes second, so that assumptions still find its symbols.
        let both = Claim { after: context.before.clone(), ..claim.clone() };
        let Obligation { mut start, before: run, assumptions, .. } = both.obligation(machine)?;
        boundary.inputs.iter().flatten().for_each(|&register| _ = start.register(register));

        let mut results = Vec::new();
        for &register in boundary.outputs.iter().flatten() {
            let whole = run.register(&mut start, register);
            let live = start.terms.constant(claim.live.bits(register), machine[register].width);
            results.push(start.terms.binary(synth_isa::term::BinaryOp::And, whole, live));
        }
        let mut immediates = vec![None; graph.immediates.len()];
        for node in &graph.nodes {
            for (&arg, &(_, slot)) in node.args.iter().zip(&dataflow.signature(node.opcode).args) {
                if let (synth_corpus::Value::Immediate(index), Slot::Immediate(kind, _)) =
                    (arg, slot)
                {
                    let term = match &graph.immediates[usize::from(index)] {
                        Operand::Symbolic(expr) => start
                            .immediate(expr, kind.width)
                            .map_err(|fault| Error::new(fault.message))?,
                        Operand::Constant(word) => start.terms.constant(*word, kind.width),
                        Operand::Register(_) => unreachable!("a register is no immediate"),
                    };
                    immediates[usize::from(index)] = Some((term, slot));
                }
            }
        }
        let immediates = immediates.into_iter().flatten().collect();
        let graph = graph.without_dead_nodes();
        Ok(Fragment { claim, graph, boundary, start, run, assumptions, results, immediates })
    }

    pub fn code(&self) -> &[Instruction] {
        &self.claim.before
    }

    /// Each unknown of the start state, and its width.
    pub fn unknowns(&self) -> impl Iterator<Item = (&Unknown, Width)> {
        let widths = self.start.terms.vars().iter().map(|&var| self.start.terms.width(var));
        self.start.unknowns().zip(widths)
    }
}
