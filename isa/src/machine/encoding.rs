//! Instructions as bytes. An opcode has at most one encoding; an alias with an encoding is a
//! short form of the one instruction that it means, which an assembler takes where it can.

use smallvec::SmallVec;

use super::syntax::{Syntax, SyntaxForm};
use crate::term::{mask, to_signed};
use crate::{Cost, Diagnostic, Immediate, Instruction, Machine, Operand, OperandType, span_in};

/// What some bytes start with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// A short form is given as the instruction that it means.
    pub instruction: Instruction,
    /// In bytes.
    pub size: u32,
}

/// A pattern such as `{imm[11:0]} {rs1} 000 {rd} 0010011`, the most significant bit first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Encoding {
    bits: u32,
    /// Which bits are fixed, and their values.
    fixed: (u64, u64),
    fields: Vec<Field>,
}

/// Some adjacent bits of one operand.
#[derive(Clone, Copy, Debug)]
struct Field {
    operand: usize,
    /// The lowest bit in the operand.
    low: u32,
    width: u32,
    /// How many bits of the encoding stand before it.
    after: u32,
}

impl Machine {
    /// The instruction at the start of `bytes`, if the description has an encoding for it.
    pub fn decode(&self, bytes: &[u8]) -> Option<Decoded> {
        let (mut size, mut word) = (0, 0);
        self.grammar.encodings.iter().find_map(|(form, encoding)| {
            if encoding.size() != size {
                word = self.word_of(bytes.get(..encoding.size() as usize)?);
                size = encoding.size();
            }
            if word & encoding.fixed.0 != encoding.fixed.1 {
                return None;
            }
            let operands = encoding.operands(self, self.syntax(*form), word)?;
            let instruction = match *form {
                SyntaxForm::Opcode(opcode) => Instruction { opcode, operands },
                SyntaxForm::Alias(alias) => {
                    self.short_forms().find(|s| s.alias == alias)?.expand(self, &operands)?
                }
            };
            Some(Decoded { instruction, size: encoding.size() })
        })
    }

    /// The shortest bytes of `instruction`. A symbolic immediate has none.
    pub fn encode(&self, instruction: &Instruction) -> Option<Vec<u8>> {
        let (form, operands) = match self.shortest(instruction) {
            Some((short, operands)) => (SyntaxForm::Alias(short.alias), operands),
            None => (SyntaxForm::Opcode(instruction.opcode), instruction.operands.clone()),
        };
        let (_, encoding) = self.grammar.encodings.iter().find(|(known, _)| *known == form)?;
        let mut word = encoding.fixed.1;
        for field in &encoding.fields {
            let number = self.number(&operands[field.operand])?;
            word |= (number >> field.low & mask(field.width)) << encoding.place(field);
        }
        let mut bytes = word.to_le_bytes()[..encoding.size() as usize].to_vec();
        if self.is_big_endian() {
            bytes.reverse();
        }
        Some(bytes)
    }

    /// What `instruction` costs once it is assembled, in a short form if its operands allow one.
    /// A label is taken to be near.
    pub fn exact_cost(&self, instruction: &Instruction) -> Cost {
        let full = self[instruction.opcode].cost;
        self.shortest(instruction).map_or(full, |(short, _)| Cost { size: short.size, ..full })
    }

    /// The sum of each instruction's [`Machine::exact_cost`].
    pub fn exact_total<'c>(&self, code: impl IntoIterator<Item = &'c Instruction>) -> Cost {
        code.into_iter().map(|instruction| self.exact_cost(instruction)).sum()
    }

    /// The same machine, with each opcode as small as its smallest form.
    pub fn at_least_sizes(&self) -> Machine {
        let mut least = self.clone();
        for short in self.short_forms() {
            let size = &mut least.opcodes[short.sample.opcode.index()].cost.size;
            *size = short.size.min(*size);
        }
        least
    }

    /// Whether an instruction's size can depend on its operands.
    pub fn has_short_forms(&self) -> bool {
        self.short_forms().next().is_some()
    }

    /// The fewest bytes that an encoded instruction has.
    pub fn least_size(&self) -> Option<u32> {
        self.grammar.encodings.iter().map(|(_, encoding)| encoding.size()).min()
    }

    /// A constant's word, or a register's number in its file.
    pub(crate) fn number(&self, operand: &Operand) -> Option<u64> {
        match *operand {
            Operand::Register(register) => {
                Some((register.index() - self[self[register].file].registers[0].index()) as u64)
            }
            Operand::Constant(word) => Some(word),
            Operand::Symbolic(_) => None,
        }
    }

    fn is_big_endian(&self) -> bool {
        self.memories.first().is_some_and(|memory| memory.big_endian)
    }

    fn word_of(&self, bytes: &[u8]) -> u64 {
        let push = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        if self.is_big_endian() {
            bytes.iter().fold(0, push)
        } else {
            bytes.iter().rev().fold(0, push)
        }
    }
}

impl Encoding {
    /// Reads a pattern over the operands of `syntax`.
    pub(crate) fn parse(
        machine: &Machine,
        syntax: &Syntax,
        text: &str,
    ) -> Result<Self, Diagnostic> {
        let mut encoding = Encoding::default();
        for part in text.split_whitespace() {
            encoding
                .add(machine, syntax, part)
                .map_err(|message| Diagnostic::new(span_in(text, part), message))?;
        }
        let fault = |message: String| Err(Diagnostic::new(0..text.len(), message));
        if encoding.bits == 0 || encoding.bits % 8 != 0 {
            return fault(format!(
                "an encoding is whole bytes, and this has {} bits",
                encoding.bits
            ));
        }
        for (position, name) in syntax.names.iter().enumerate() {
            let (least, most, step) = syntax.numbers(machine, position);
            let held = encoding.held(position);
            // Such an operand has each word twice, with and without a sign.
            if matches!(syntax.operands[position], OperandType::Immediate(imm) if imm.is_any_word() && imm.min == Immediate::any_word(imm.width).min && held == mask(imm.width))
            {
                continue;
            }
            let survives = |value: i128| restore(value as u64 & held, held, least) == value;
            let steps = (0..64).map(|bit| least + (i128::from(step) << bit));
            if !steps.take_while(|&value| value < most).chain([least, most]).all(survives) {
                return fault(format!("the encoding has too few bits of `{name}` for its range"));
            }
        }
        Ok(encoding)
    }

    /// In bytes.
    pub(crate) fn size(&self) -> u32 {
        self.bits / 8
    }

    fn add(&mut self, machine: &Machine, syntax: &Syntax, part: &str) -> Result<(), String> {
        let Some(field) = part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
            return part.chars().try_for_each(|digit| {
                let digit = digit.to_digit(2).ok_or("expected binary digits or `{operand}`")?;
                self.grow(1)?;
                self.fixed = (self.fixed.0 | 1, self.fixed.1 | u64::from(digit));
                Ok(())
            });
        };
        let (name, ranges) = field.split_once('[').map_or((field, None), |(a, b)| (a, Some(b)));
        let operand = syntax.names.iter().position(|known| known == name);
        let operand = operand.ok_or_else(|| format!("the syntax has no operand `{name}`"))?;
        let bounds = |range: &str| {
            let (high, low) = range.split_once(':').unwrap_or((range, range));
            let (high, low) = (high.parse::<u32>().ok()?, low.parse::<u32>().ok()?);
            (low <= high && high < 64).then(|| (low, high - low + 1))
        };
        let ranges = match (ranges, syntax.operands[operand]) {
            (None, OperandType::Register(file)) => {
                Some(vec![(0, machine[file].registers.len().next_power_of_two().ilog2())])
            }
            (None, OperandType::Immediate(_)) => None,
            (Some(ranges), _) => {
                ranges.strip_suffix(']').and_then(|inner| inner.split('|').map(bounds).collect())
            }
        };
        for (low, width) in ranges.ok_or_else(|| format!("write its bits as `{name}[12|10:5]`"))? {
            if self.held(operand) & mask(width) << low != 0 {
                return Err(format!("a bit of `{name}` stands twice"));
            }
            self.fields.push(Field { operand, low, width, after: self.bits });
            self.grow(width)?;
        }
        Ok(())
    }

    fn grow(&mut self, bits: u32) -> Result<(), String> {
        self.bits += bits;
        self.fixed = (self.fixed.0.unbounded_shl(bits), self.fixed.1.unbounded_shl(bits));
        if self.bits > 64 { Err("an encoding has at most 64 bits".into()) } else { Ok(()) }
    }

    /// The lowest bit of `field` in the encoding.
    fn place(&self, field: &Field) -> u32 {
        (self.bits - field.after - field.width).min(63)
    }

    fn fields_of(&self, operand: usize) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| field.operand == operand)
    }

    /// The bits of an operand that the encoding has.
    fn held(&self, operand: usize) -> u64 {
        self.fields_of(operand).fold(0, |held, field| held | mask(field.width) << field.low)
    }

    fn operands(
        &self,
        machine: &Machine,
        syntax: &Syntax,
        word: u64,
    ) -> Option<SmallVec<Operand, 3>> {
        let operand = |(position, kind): (usize, &OperandType)| {
            let part = |field: &Field| (word >> self.place(field) & mask(field.width)) << field.low;
            let bits = self.fields_of(position).map(part).sum();
            let (least, most, _) = syntax.numbers(machine, position);
            let value = restore(bits, self.held(position), least);
            match kind {
                _ if !(least..=most).contains(&value) => None,
                OperandType::Register(file) => {
                    Some(Operand::Register(machine[*file].registers[value as usize]))
                }
                OperandType::Immediate(immediate) => {
                    let word = value as u64 & mask(immediate.width);
                    immediate.accepts(word).then_some(Operand::Constant(word))
                }
            }
        };
        syntax.operands.iter().enumerate().map(operand).collect()
    }
}

/// An operand's value from the bits `held`. The others are copies of the sign if it can be
/// negative, and else those of its `least` value.
fn restore(bits: u64, held: u64, least: i128) -> i128 {
    if least < 0 && held != 0 {
        to_signed(bits, held.ilog2() + 1).into()
    } else {
        i128::from(bits) | least & !i128::from(held)
    }
}
