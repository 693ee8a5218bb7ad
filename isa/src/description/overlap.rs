//! Forms of one mnemonic that match the same text and do different things. The text is read as
//! the first, so a search must not propose the second: it would be printed as something else.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::config::CONFIG;
use crate::expr::lex::lex;
use crate::machine::syntax::{SyntaxForm, mnemonic};
use crate::term::{Inputs, MemoryId, VarId, mask};
use crate::{Claim, Instruction, Live, Machine, OpcodeId, Operand, OperandType};

const SAMPLES: usize = 4;

/// An opcode that is meant for searches, and cannot always be written down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// The opcode.
    pub hidden: OpcodeId,
    /// One of its instructions.
    pub text: String,
    /// What that text is read as.
    pub read_as: OpcodeId,
}

impl Machine {
    /// The overlaps that corner operands and a few start states show, one for each hidden opcode.
    pub fn overlaps(&self) -> Vec<Overlap> {
        let opcode =
            |form: &SyntaxForm| if let SyntaxForm::Opcode(id) = *form { Some(id) } else { None };
        let mut overlaps = Vec::new();
        for forms in self.grammar.forms.values() {
            let rivals: Vec<_> =
                forms.iter().filter_map(opcode).take(CONFIG.overlap_forms).collect();
            if rivals.len() > 1 {
                let samples = rivals.iter().flat_map(|&id| (0..SAMPLES).map(move |n| (id, n)));
                overlaps.extend(samples.flat_map(|(id, n)| self.hidden_by(id, n, &rivals)));
            }
        }
        overlaps.sort_by_key(|overlap| overlap.hidden);
        overlaps.dedup_by_key(|overlap| overlap.hidden);
        overlaps
    }

    /// Those of `rivals` that match the `n`th sample of `opcode`, and differ from the first that does.
    fn hidden_by(&self, opcode: OpcodeId, n: usize, rivals: &[OpcodeId]) -> Vec<Overlap> {
        let text = self.fill_in(&self[opcode].syntax, &self.sample(opcode, n));
        let mnemonic = mnemonic(&text, 0..text.len());
        let tokens = lex(&text, mnemonic.end..text.len()).unwrap_or_default();
        let mut readings = rivals.iter().filter_map(|&opcode| {
            let operands = self.matching(&self[opcode].syntax, &text, &tokens)?;
            Some(Instruction { opcode, operands })
        });
        let Some(first) = readings.next() else { return Vec::new() };
        let overlap = |inst: Instruction| Overlap {
            hidden: inst.opcode,
            text: text.clone(),
            read_as: first.opcode,
        };
        readings
            .filter(|inst| self[inst.opcode].reach > 0 && self.differ(inst, &first))
            .map(overlap)
            .collect()
    }

    /// Registers that differ where they can, and immediates at the ends of their ranges or near 0.
    fn sample(&self, opcode: OpcodeId, n: usize) -> Vec<Operand> {
        let operand = |(position, kind): (usize, &OperandType)| match *kind {
            OperandType::Register(file) => {
                let registers = &self[file].registers;
                Operand::Register(registers[(position + n) % registers.len()])
            }
            OperandType::Immediate(kind) => {
                let value = [0, kind.step.into(), kind.min, kind.max][n].clamp(kind.min, kind.max);
                let value = value - (value - kind.min) % i128::from(kind.step);
                Operand::Constant(value as u64 & mask(kind.width))
            }
        };
        self[opcode].operands().iter().enumerate().map(operand).collect()
    }

    fn differ(&self, meant: &Instruction, read: &Instruction) -> bool {
        let claim = Claim {
            before: vec![meant.clone()],
            after: vec![read.clone()],
            live: Live::all(self),
            assumptions: Vec::new(),
        };
        let Ok(obligation) = claim.obligation(self) else { return true };
        let question = obligation.question();
        (0..CONFIG.overlap_states).any(|seed| question.is_refuted_by(&Scattered(seed)))
    }
}

struct Scattered(u64);

impl Inputs for Scattered {
    fn var(&self, var: VarId) -> u64 {
        FxBuildHasher.hash_one((self.0, var))
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        FxBuildHasher.hash_one((address, memory, self.0))
    }
}
