//! Finds a pattern's shape in a block. Its instructions are linked by the values that they pass
//! on, so others may stand between them.

use synth_emulator::{Builder, Executed};
use synth_isa::term::{TermId, Valuation};
use synth_isa::{Formula, Input, Instruction, Machine, Operand, Part, Pattern, Port, Reg};

/// A shape that ends at the last instruction of a block so far.
pub struct Match<'a> {
    machine: &'a Machine,
    /// The addresses of the shape's instructions.
    pub addresses: Vec<u64>,
    /// The operand that each name of the pattern stands for.
    operands: Vec<Option<Operand>>,
    words: Vec<Option<TermId>>,
}

impl<'a> Match<'a> {
    pub fn find(machine: &'a Machine, pattern: &Pattern, so_far: &[Executed]) -> Option<Self> {
        if so_far.last()?.instruction.as_ref()?.opcode != pattern.shape.last()?.0 {
            return None;
        }
        let (operands, words) = (vec![None; pattern.names], vec![None; pattern.names]);
        let mut found = Match { machine, addresses: Vec::new(), operands, words };
        let positions = found.locate(pattern, so_far)?;
        found.follow_values(pattern, positions.iter().map(|&position| &so_far[position]))?;
        pattern.guard.as_ref().is_none_or(|guard| found.allows(guard)).then_some(found)
    }

    /// A formula of the pattern, as a term of the block.
    pub fn value(&self, formula: &Formula, block: &mut Builder) -> TermId {
        let copies = block.observe(&formula.terms, |block, variable| {
            let position = formula.terms.vars().iter().position(|&known| known == variable);
            let name = match formula.inputs[position.expect("a variable")] {
                Input::Register(register) => return block.register(self.machine, register),
                Input::Named(name) => name,
            };
            match (self.words[name], &self.operands[name]) {
                (Some(word), _) => word,
                (None, Some(Operand::Register(unused))) => block.register(self.machine, *unused),
                (None, _) => block.constant(self.immediate(name), formula.terms.width(variable)),
            }
        });
        copies.of(formula.root)
    }

    /// Walks back from the last instruction, and gives the position of each in the block.
    fn locate(&mut self, pattern: &Pattern, so_far: &[Executed]) -> Option<Vec<usize>> {
        let mut positions = vec![None; pattern.shape.len()];
        positions[pattern.shape.len() - 1] = Some(so_far.len() - 1);
        for (line, (opcode, parts)) in pattern.shape.iter().enumerate().rev() {
            let position = positions[line]?;
            let instruction =
                so_far[position].instruction.as_ref().filter(|i| i.opcode == *opcode)?;
            for (part, operand) in parts.iter().zip(&instruction.operands) {
                let expected = match part {
                    Part::Fixed(fixed) => fixed,
                    Part::Named(name) => {
                        self.operands[*name].get_or_insert_with(|| operand.clone())
                    }
                };
                if expected != operand {
                    return None;
                }
            }
            for (name, register) in named(instruction, parts, &self.machine[*opcode].effect.reads) {
                let Some(producer) = self.producer(pattern, line, name) else { continue };
                let writes = |earlier: &Executed| earlier.performed.written(register).is_some();
                let writer = so_far[..position].iter().rposition(writes)?;
                if self.machine[register].zero
                    || *positions[producer].get_or_insert(writer) != writer
                {
                    return None;
                }
            }
        }
        positions.into_iter().collect()
    }

    /// The last line before `line` that writes the register `name`.
    fn producer(&self, pattern: &Pattern, line: usize, name: usize) -> Option<usize> {
        pattern.shape[..line].iter().rposition(|(opcode, parts)| {
            let writes = &self.machine[*opcode].effect.writes;
            writes.iter().any(|&(port, _)| name_at(parts, port) == Some(name))
        })
    }

    /// Notes the word of each name. It fails if a register changes between two reads.
    fn follow_values<'e>(
        &mut self,
        pattern: &Pattern,
        lines: impl Iterator<Item = &'e Executed>,
    ) -> Option<()> {
        let mut current = vec![None; pattern.names];
        for ((opcode, parts), executed) in pattern.shape.iter().zip(lines) {
            let (effect, instruction) =
                (&self.machine[*opcode].effect, executed.instruction.as_ref()?);
            for (name, register) in named(instruction, parts, &effect.reads) {
                let word = executed.performed.read(register)?;
                if current[name].is_none() {
                    self.words[name] = Some(word);
                }
                if *current[name].get_or_insert(word) != word {
                    return None;
                }
            }
            for (name, register) in named(instruction, parts, &effect.writes) {
                current[name] = Some(executed.performed.written(register)?);
            }
            self.addresses.push(executed.place?.address);
        }
        self.words.iter_mut().zip(current).for_each(|(word, left)| *word = word.or(left));
        Some(())
    }

    fn allows(&self, guard: &Formula) -> bool {
        let vars = guard.inputs.iter().map(|input| match *input {
            Input::Named(name) => self.immediate(name),
            Input::Register(_) => unreachable!("a guard sees no state"),
        });
        let immediates = Valuation { vars: vars.collect(), ..Valuation::default() };
        guard.terms.evaluate(&immediates).word(guard.root) == 1
    }

    fn immediate(&self, name: usize) -> u64 {
        let Some(Operand::Constant(word)) = self.operands[name] else {
            unreachable!("every name is an operand, and a decoded one is not symbolic")
        };
        word
    }
}

fn name_at(parts: &[Part], port: Port) -> Option<usize> {
    let Port::Operand(position) = port else { return None };
    if let Part::Named(name) = parts[usize::from(position)] { Some(name) } else { None }
}

/// The registers behind `ports` that have a name.
fn named<'a>(
    instruction: &'a Instruction,
    parts: &'a [Part],
    ports: &'a [(Port, TermId)],
) -> impl Iterator<Item = (usize, Reg)> + 'a {
    ports.iter().filter_map(|&(port, _)| name_at(parts, port).zip(instruction.register(port)))
}
