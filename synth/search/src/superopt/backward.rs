//! Runs a plain operation backwards: what must an unknown argument be, for a given result?
//!
//! The answer is necessary and not always sufficient, so it never rules out a solution. It is
//! worked out from the terms of the effect.

use synth_isa::term::{
    BinaryOp, CompareOp, KnownBits, Term, TermId, Terms, UnaryOp, Width, mask, to_signed,
};
use synth_solver::inverse;

use super::operation::Operation;

/// What some bits of a word must be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// The values of the bits in `care`. The others are clear.
    pub bits: u64,
    pub care: u64,
}

/// Room for what is known of each term of an effect.
#[derive(Clone, Debug, Default)]
pub struct Backward {
    known: Vec<KnownBits>,
    hole: Wanted,
}

impl Wanted {
    #[inline]
    pub fn new(bits: u64, care: u64) -> Self {
        Wanted { bits: bits & care, care }
    }

    /// Both at once, if they agree.
    #[inline]
    pub fn and(self, other: Wanted) -> Option<Wanted> {
        ((self.bits ^ other.bits) & self.care & other.care == 0)
            .then_some(Wanted { bits: self.bits | other.bits, care: self.care | other.care })
    }

    /// The likeliest words that it admits: the free bits below and above are all clear or all set.
    pub fn completions(self, width: Width) -> impl Iterator<Item = u64> {
        let free = !self.care & mask(width);
        let above = free & !mask(u64::BITS - self.care.leading_zeros());
        let words = [0, free, above, free & !above].map(|filled| self.bits | filled);
        (0..words.len()).filter(move |&n| !words[..n].contains(&words[n])).map(move |n| words[n])
    }

    fn map(self, move_bits: impl Fn(u64) -> u64) -> Self {
        Wanted { bits: move_bits(self.bits), care: move_bits(self.care) }
    }

    #[inline]
    fn of(known: KnownBits) -> Self {
        Wanted { bits: known.certain, care: !known.varying() }
    }

    /// What is wanted of a word of `width` bits whose sign extension is wanted so.
    fn narrowed(self, width: Width) -> Option<Self> {
        let (sign, body) = (1 << (width - 1), mask(width - 1));
        let (set, clear) = (self.bits & !body != 0, (self.care ^ self.bits) & !body != 0);
        let top = Wanted::new(if set { sign } else { 0 }, if set || clear { sign } else { 0 });
        if set && clear {
            return None;
        }
        self.map(|bits| bits & body).and(top)
    }
}

impl Backward {
    /// What the arguments that `arg` leaves open, all one word, must be for the result to be as
    /// `wanted`. `None` if no word will do.
    #[inline]
    pub fn solve(
        &mut self,
        operation: &Operation<'_>,
        arg: impl Fn(usize) -> Option<u64>,
        wanted: Wanted,
    ) -> Option<Wanted> {
        self.forward(operation, arg);
        self.hole = Wanted::default();
        self.require(&operation.effect.terms, operation.result(), wanted)?;
        Some(self.hole)
    }

    /// The result on known arguments.
    pub fn run(&mut self, operation: &Operation<'_>, arg: impl Fn(usize) -> u64) -> u64 {
        self.forward(operation, |position| Some(arg(position)));
        self.known[operation.result().index()].certain
    }

    #[inline]
    fn forward(&mut self, operation: &Operation<'_>, arg: impl Fn(usize) -> Option<u64>) {
        let terms = &operation.effect.terms;
        if self.known.len() < terms.ids().len() {
            self.known.resize(terms.ids().len(), KnownBits::constant(0));
        }
        for (position, &leaf) in operation.leaves.iter().enumerate() {
            if let Some(leaf) = leaf {
                self.known[leaf.index()] = arg(position)
                    .map_or(KnownBits::unknown(terms.width(leaf)), KnownBits::constant);
            }
        }
        self.propagate(terms, &operation.stretches[0]);
    }

    fn propagate(&mut self, terms: &Terms, ids: &[TermId]) {
        for &id in ids {
            self.known[id.index()] =
                KnownBits::of(terms, id, |operand| self.known[operand.index()]);
        }
    }

    fn require(&mut self, terms: &Terms, id: TermId, wanted: Wanted) -> Option<()> {
        let known = self.known[id.index()];
        wanted.and(Wanted::of(known))?;
        if wanted.care & known.varying() == 0 {
            return Some(());
        }
        let Wanted { bits, care } = wanted;
        match terms[id] {
            Term::Var(_) => self.hole.and(wanted).map(|both| self.hole = both),
            Term::Unary(UnaryOp::Not, a) => self.require(terms, a, Wanted::new(!bits, care)),
            Term::Unary(UnaryOp::Neg, a) => {
                self.require(terms, a, Wanted::new(bits.wrapping_neg(), low_run(care)))
            }
            Term::Binary(op, a, b) => {
                let [of_a, of_b] = [a, b].map(|operand| self.known[operand.index()]);
                let width = terms.width(id);
                if of_a.varying() != 0 {
                    self.require(terms, a, left_operand(op, of_b, wanted, width)?)?;
                }
                if of_b.varying() != 0 {
                    self.require(terms, b, right_operand(op, of_a, wanted, width)?)?;
                }
                Some(())
            }
            Term::Compare(op, a, b) => {
                let [of_a, of_b] = [a, b].map(|operand| self.known[operand.index()]);
                let whole = mask(terms.width(a));
                let at_most =
                    |limit: u64| Wanted::new(0, whole & !mask(64 - limit.leading_zeros()));
                match (op, bits == 1) {
                    (CompareOp::Eq, true) => {
                        self.require(terms, a, Wanted::of(of_b).map(|bits| bits & whole))?;
                        self.require(terms, b, Wanted::of(of_a).map(|bits| bits & whole))
                    }
                    (CompareOp::ULt, true) => self.require(terms, a, at_most(of_b.possible - 1)),
                    (CompareOp::ULt, false) => self.require(terms, b, at_most(of_a.possible)),
                    (CompareOp::Eq, false) | (CompareOp::SLt, _) => Some(()),
                }
            }
            Term::Ite(bit, a, b) => {
                let can = |branch: TermId, choice| {
                    self.known[bit.index()].admits(choice)
                        && wanted.and(Wanted::of(self.known[branch.index()])).is_some()
                };
                let (branch, choice) = match (can(a, 1), can(b, 0)) {
                    (true, true) => return Some(()),
                    (true, false) => (a, 1),
                    (false, _) => (b, 0),
                };
                self.require(terms, bit, Wanted::new(choice, 1))?;
                self.require(terms, branch, wanted)
            }
            Term::Extract(a, low) => self.require(terms, a, wanted.map(|bits| bits << low)),
            Term::ZeroExtend(a) => {
                self.require(terms, a, wanted.map(|bits| bits & mask(terms.width(a))))
            }
            Term::SignExtend(a) => self.require(terms, a, wanted.narrowed(terms.width(a))?),
            Term::Concat(high, low) => {
                self.require(terms, high, wanted.map(|bits| bits >> terms.width(low)))?;
                self.require(terms, low, wanted.map(|bits| bits & mask(terms.width(low))))
            }
            Term::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount, _) => Some(()),
            Term::Const(_) | Term::Memory(..) | Term::Load(..) | Term::Store(..) => Some(()),
        }
    }
}

/// The run of set bits at the low end. Carries only travel upwards, so sums invert there.
fn low_run(care: u64) -> u64 {
    mask(care.trailing_ones())
}

/// What `a` must be, for `a op b` to be as wanted.
fn left_operand(op: BinaryOp, b: KnownBits, wanted: Wanted, width: Width) -> Option<Wanted> {
    use BinaryOp::*;
    let Wanted { bits, care } = wanted;
    let (low, count) = (low_run(care & !b.varying()), b.as_const().filter(|&n| n < width.into()));
    Some(match (op, count) {
        (And, _) => Wanted::new(bits, bits | care & b.certain),
        (Or, _) => Wanted::new(bits, care & !(bits & b.possible)),
        (Xor, _) => Wanted::new(bits ^ b.certain, care & !b.varying()),
        (Add, _) => Wanted::new(bits.wrapping_sub(b.certain), low),
        (Sub, _) => Wanted::new(bits.wrapping_add(b.certain), low),
        (Mul, _) if b.certain & low != 0 => {
            let zeros = b.certain.trailing_zeros();
            Wanted::new((bits >> zeros).wrapping_mul(inverse(b.certain >> zeros)), low >> zeros)
        }
        (Shl, Some(count)) => wanted.map(|bits| bits >> count),
        (LShr, Some(count)) => wanted.map(|bits| bits << count & mask(width)),
        (AShr, Some(count)) => wanted.narrowed(width - count as Width)?.map(|bits| bits << count),
        (Mul | Shl | LShr | AShr | UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem, _) => {
            Wanted::default()
        }
    })
}

/// What `b` must be, for `a op b` to be as wanted.
fn right_operand(op: BinaryOp, a: KnownBits, wanted: Wanted, width: Width) -> Option<Wanted> {
    if op.commutes() {
        left_operand(op, a, wanted, width)
    } else if op == BinaryOp::Sub {
        Some(Wanted::new(a.certain.wrapping_sub(wanted.bits), low_run(wanted.care & !a.varying())))
    } else {
        Some(Wanted::default())
    }
}

/// How many bits `word` needs as a signed number of `width` bits.
pub fn significant_bits(word: u64, width: Width) -> u32 {
    let signed = to_signed(word, width);
    65 - (signed ^ signed >> 63).leading_zeros()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use synth_isa::term::inputs::interesting;
    use synth_isa::{Machine, Metric};
    use synth_program::Slot;

    use super::super::operation::Operations;
    use super::*;

    #[test]
    fn the_true_argument_is_never_ruled_out() {
        let (mut rng, mut backward, mut exact) = (Rng::with_seed(1), Backward::default(), 0);
        for name in ["risc", "rv32im_zbb_zicond", "rv64im_zba_zbb_zbs_zicond"] {
            let machine = Machine::load(name).unwrap();
            let (dataflow, width) = (synth_check::dataflow(&machine), machine.word());
            let opcodes = crate::alphabet::opcodes(&machine, &[], &[]).unwrap();
            let operations = Operations::new(&dataflow, &opcodes, Metric::Time);
            for operation in operations.searched().filter(|operation| operation.plain.is_some()) {
                for _ in 0..2000 {
                    let hole = interesting(&mut rng, width);
                    let mut arg = |&(_, slot): &(_, Slot)| {
                        let word = interesting(&mut rng, width);
                        let is_small = matches!(slot, Slot::Immediate(..)) && rng.bool();
                        rng.bool().then_some(if is_small { word % u64::from(width) } else { word })
                    };
                    let args: Vec<_> = operation.signature.args.iter().map(&mut arg).collect();
                    let result = backward.run(operation, |n| args[n].unwrap_or(hole));
                    let care = if rng.bool() { mask(width) } else { interesting(&mut rng, width) };
                    let wanted = backward.solve(operation, |n| args[n], Wanted::new(result, care));
                    let case = (machine[operation.opcode].pattern(), &args, hole, care);
                    assert!(
                        wanted.is_some_and(|wanted| hole & wanted.care == wanted.bits),
                        "{case:x?}"
                    );
                    exact += usize::from(wanted == Some(Wanted::new(hole, mask(width))));
                }
            }
        }
        assert!(exact > 10_000, "only {exact} arguments were pinned down");
    }
}
