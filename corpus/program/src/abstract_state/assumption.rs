//! Facts written as the assumptions of a claim.

use synth_isa::expr::Expr;
use synth_isa::term::{KnownBits, Width, mask, to_signed};
use synth_isa::{Machine, Reg};

use super::AbstractState;

/// One thing that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Assumption {
    /// The bits `mask` of the register are those of `value`.
    Bits {
        /// The register.
        register: Reg,
        /// Which bits are known.
        mask: u64,
        /// What they are.
        value: u64,
    },
    /// The register is the sign extension of so many bits.
    Extended(Reg, Width),
    /// The first register is the second plus a constant.
    Offset(Reg, Reg, u64),
}

impl AbstractState {
    /// All that is known of `registers`.
    pub fn about(&self, machine: &Machine, registers: &[Reg]) -> Vec<Assumption> {
        let mut all = Vec::new();
        for (position, &register) in
            registers.iter().enumerate().filter(|&(_, &reg)| !machine[reg].zero)
        {
            let (fact, width) = (self.get(register), machine[register].width);
            let known = mask(width) & !fact.known.varying();
            if fact.known != KnownBits::unknown(width) {
                all.push(Assumption::Bits { register, mask: known, value: fact.known.certain });
            }
            if fact.signs > 1 && known | mask(width - fact.signs) != mask(width) {
                all.push(Assumption::Extended(register, width - fact.signs + 1));
            }
            let offset = |&other: &Reg| {
                Some(Assumption::Offset(
                    register,
                    other,
                    self.difference(machine, register, other)?,
                ))
            };
            all.extend(
                registers[..position].iter().find_map(offset).filter(|_| known != mask(width)),
            );
        }
        all
    }
}

impl Assumption {
    /// In the description language.
    pub fn text(self, machine: &Machine) -> String {
        match self {
            Assumption::Bits { register, mask: known, value } => {
                let (name, width) = (&machine[register].name, machine[register].width);
                let below = !known & mask(width);
                if below == 0 {
                    format!(
                        "{name} == {}",
                        if width == 1 { value as i64 } else { to_signed(value, width) }
                    )
                } else if value == 0 && (below + 1).is_power_of_two() {
                    format!("{name} <= {below:#x}")
                } else {
                    format!("({name} & {known:#x}) == {value:#x}")
                }
            }
            Assumption::Extended(register, bits) => {
                format!("{0} == sext({0}[{1}:0])", machine[register].name, bits - 1)
            }
            Assumption::Offset(a, b, offset) => {
                let head = format!("{} == {}", machine[a].name, machine[b].name);
                match to_signed(offset, machine[a].width) {
                    0 => head,
                    by => {
                        format!("{head} {} {}", if by < 0 { '-' } else { '+' }, by.unsigned_abs())
                    }
                }
            }
        }
    }

    /// As a claim takes it.
    pub fn expr(self, machine: &Machine) -> Expr {
        Expr::parse(&self.text(machine)).expect("an assumption is an expression")
    }

    /// The same of other registers.
    pub fn renamed(self, rename: impl Fn(Reg) -> Reg) -> Self {
        match self {
            Assumption::Bits { register, mask, value } => {
                Assumption::Bits { register: rename(register), mask, value }
            }
            Assumption::Extended(register, bits) => Assumption::Extended(rename(register), bits),
            Assumption::Offset(a, b, offset) => Assumption::Offset(rename(a), rename(b), offset),
        }
    }
}
