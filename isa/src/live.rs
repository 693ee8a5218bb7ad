//! Which bits of which registers matter after some code.

use crate::expr::lex::{TokenKind, lex};
use crate::expr::parse::Parser;
use crate::expr::{Expr, Kind, level};
use crate::term::mask;
use crate::{Diagnostic, Error, Machine, Reg, Source};

/// The live bits of every register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Live(Vec<u64>);

impl Live {
    /// Every register.
    pub fn all(machine: &Machine) -> Self {
        Live(machine.registers.iter().map(|register| mask(register.width)).collect())
    }

    /// No register.
    pub fn none(machine: &Machine) -> Self {
        Live(vec![0; machine.registers.len()])
    }

    /// Just these registers.
    pub fn of(machine: &Machine, registers: impl IntoIterator<Item = Reg>) -> Self {
        let mut live = Live::none(machine);
        registers.into_iter().for_each(|reg| live.set(reg, mask(machine[reg].width)));
        live
    }

    /// Reads a list such as `a0, a1[31:0]`, or `none`. An empty text or `all` means all.
    pub fn parse(machine: &Machine, source: &Source) -> Result<Self, Error> {
        machine.read_with_names(source, |text| Self::read(machine, text))
    }

    fn read(machine: &Machine, text: &str) -> Result<Self, Diagnostic> {
        let is_word = |word: &str| text.trim().eq_ignore_ascii_case(word);
        if is_word("") || is_word("all") {
            return Ok(Live::all(machine));
        }
        let mut live = Live::none(machine);
        if is_word("none") {
            return Ok(live);
        }
        let tokens = lex(text, 0..text.len())?;
        let mut parser = Parser::new(text, &tokens, text.len(), &|_| false);
        while parser.position() == 0 || parser.peek(0).is_some() {
            let Some((TokenKind::Name, name)) = parser.peek(0) else {
                return Err(parser.expected("a register"));
            };
            let register = machine.register(name).ok_or_else(|| {
                let message = format!("`{name}` is not a register of {}", machine.name);
                Diagnostic::new(parser.here(), message).help(machine.suggest_register(name))
            })?;
            live.0[register.index()] |=
                chosen_bits(machine, register, &parser.expression(level::POSTFIX)?)?;
            let _ = parser.eat(",") || parser.eat(";");
        }
        Ok(live)
    }

    /// The live bits of `register`.
    pub fn bits(&self, register: Reg) -> u64 {
        self.0[register.index()]
    }

    /// Whether any bit of `register` is live.
    pub fn contains(&self, register: Reg) -> bool {
        self.bits(register) != 0
    }

    /// Makes exactly `bits` of `register` live.
    pub fn set(&mut self, register: Reg, bits: u64) {
        self.0[register.index()] = bits;
    }

    /// The live parts of `registers`, as [`Live::parse`] reads them.
    pub fn print(&self, machine: &Machine, registers: impl IntoIterator<Item = Reg>) -> String {
        let mut parts = Vec::new();
        for register in registers {
            let name = &machine[register].name;
            for (low, width) in self.fields(register) {
                let whole = width == machine[register].width;
                parts.push(if whole {
                    name.clone()
                } else {
                    format!("{name}[{}:{low}]", low + width - 1)
                });
            }
        }
        if parts.is_empty() { "none".into() } else { parts.join(",") }
    }

    /// The lowest bit and the width of each run of live bits.
    pub(crate) fn fields(&self, register: Reg) -> impl Iterator<Item = (u32, u32)> {
        let mut bits = self.bits(register);
        std::iter::from_fn(move || {
            let low = bits.trailing_zeros();
            let width = bits.checked_shr(low)?.trailing_ones();
            bits &= !(mask(width) << low);
            Some((low, width))
        })
    }
}

/// The bits that `r`, `r[bit]` or `r[high:low]` stands for.
fn chosen_bits(machine: &Machine, register: Reg, part: &Expr) -> Result<u64, Diagnostic> {
    let width = machine[register].width;
    let is_whole = |of: &Expr| matches!(of.kind(), Kind::Name(_));
    let (high, low) = match part.kind() {
        Kind::Name(_) => return Ok(mask(width)),
        Kind::Index(of, bit, None) if is_whole(of) => (bit, bit),
        Kind::Slice(of, high, low) if is_whole(of) => (high, low),
        _ => {
            return Err(Diagnostic::new(
                part.span(),
                "expected a register, or bits such as `[31:0]`",
            ));
        }
    };
    let (high, low) = (machine.library.number(high)?, machine.library.number(low)?);
    if !(0 <= low && low <= high && high < width.into()) {
        let message = format!("expected bits within `[{}:0]`, the high end first", width - 1);
        return Err(Diagnostic::new(part.span(), message));
    }
    Ok(mask((high - low + 1) as u32) << low)
}
