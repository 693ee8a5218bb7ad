//! Condition inference: learns a rule's precondition from positive and negative examples, as
//! Alive-Infer does (Menendez and Nagarakatte, 2017).
//!
//! A beam search finds a short conjunction of atoms that holds for the witness, for as many samples
//! on which the rewrite works as it can, and for none on which it fails:
//!
//! ```text
//! mul x, C => shl x, ctz(C)    works for C = 8, 1, 64 and fails for C = 3, 12, 40
//!                              so the condition is is_pow2(C)
//! ```

use rustc_hash::FxHashMap;
use synth_isa::term::simd::{LANES, Lane, Lanes, vectorized};
use synth_isa::term::{BinaryOp, CompareOp, UnaryOp, Width};
use synth_search::alphabet::Domain;

use super::formulas::{Formula, Formulas, LeafValues};
use super::samples::{BLOCKS, Samples, Set};
use crate::config::CONFIG;
use crate::constants::Tuple;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Atom {
    /// The symbol has the witness's value, which is then written in the pattern.
    Pin(usize, u64),
    /// The later symbol equals the earlier, which then stands twice in the pattern.
    Tie(usize, usize),
    /// The comparison gives this answer.
    Compare(CompareOp, Formula, Formula, bool),
    PowerOfTwo(Formula),
    /// Whether it is below a small number, which the samples suggested.
    Below(Formula, u64, bool),
    /// An immediate of the replacement is in range.
    Fits(Formula, Domain),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Condition {
    pub atoms: Vec<Atom>,
    /// The samples on which it holds.
    pub holds: Set,
}

impl Atom {
    fn size(self) -> u32 {
        match self {
            Atom::Pin(..) => 2,
            Atom::Tie(..) => 1,
            Atom::Compare(op, a, b, expected) => {
                a.size + b.size + u32::from(op != CompareOp::Eq || !expected)
            }
            Atom::PowerOfTwo(formula) | Atom::Below(formula, ..) => 1 + formula.size,
            Atom::Fits(..) => 0,
        }
    }

    fn holds_at(self, values: &LeafValues) -> bool {
        let symbol = |symbol| Formula::leaf(symbol, 1).at(values);
        match self {
            Atom::Pin(pinned, word) => symbol(pinned) == word,
            Atom::Tie(a, b) => symbol(a) == symbol(b),
            Atom::Compare(op, a, b, expected) => {
                op.apply(a.at(values), b.at(values), values.width()) == expected
            }
            Atom::PowerOfTwo(formula) => formula.at(values).is_power_of_two(),
            Atom::Below(formula, bound, expected) => (formula.at(values) < bound) == expected,
            Atom::Fits(formula, domain) => domain.admit(formula.at(values)).is_some(),
        }
    }

    /// A bit for each lane in which it holds.
    #[inline(always)]
    fn lanes<L: Lane>(self, leaves: &[Lanes<L>], width: Width) -> u64 {
        let (first, second) = match self {
            Atom::Pin(a, _) | Atom::Tie(a, _) => (Formula::leaf(a, 1), None),
            Atom::Compare(_, a, b, _) => (a, Some(b)),
            Atom::PowerOfTwo(a) | Atom::Below(a, ..) | Atom::Fits(a, _) => (a, None),
        };
        let mut sides = [Lanes::default(); 2];
        for (side, formula) in sides.iter_mut().zip([Some(first), second].into_iter().flatten()) {
            *side = formula.lanes(leaves, width);
        }
        let [a, b] = &sides;
        let each = |holds: &dyn Fn(u64) -> bool| {
            (0..LANES).fold(0, |bits, lane| bits | u64::from(holds(a[lane].get())) << lane)
        };
        match self {
            Atom::Pin(_, word) => a.agreement(&Lanes::splat(word)),
            Atom::Tie(_, other) => a.agreement(&leaves[other]),
            Atom::Compare(CompareOp::Eq, _, _, expected) => {
                a.agreement(b) ^ if expected { 0 } else { u64::MAX }
            }
            Atom::Compare(op, _, _, expected) => {
                let mut bits = Lanes::default();
                bits.compare(op, a, b, width);
                bits.agreement(&Lanes::splat(expected.into()))
            }
            Atom::PowerOfTwo(_) => each(&u64::is_power_of_two),
            Atom::Below(_, bound, expected) => each(&|word| (word < bound) == expected),
            Atom::Fits(_, domain) => each(&|word| domain.admit(word).is_some()),
        }
    }
}

/// For each atom and each block, the lanes in which it holds.
fn evaluate<L: Lane>(
    atoms: &[Atom],
    blocks: &[Vec<Lanes<L>>],
    width: Width,
    mut each: impl FnMut(usize, usize, u64),
) {
    vectorized(
        #[inline(always)]
        || {
            for (block, leaves) in blocks.iter().enumerate() {
                for (position, atom) in atoms.iter().enumerate() {
                    each(position, block, atom.lanes(leaves, width));
                }
            }
        },
    );
}

impl Condition {
    /// `ranges` are the replacement's immediates. The symbols in `pinned` must be pinned.
    pub fn infer<L: Lane>(
        formulas: &Formulas<L>,
        samples: &Samples,
        working: Set,
        pinned: &[usize],
        ranges: &[(Formula, Domain)],
    ) -> Self {
        let witness = &samples.tuples[0];
        let on_all = |atoms: Vec<Atom>| {
            let mut sets = vec![Set([0; BLOCKS]); atoms.len()];
            evaluate(&atoms, &formulas.blocks, formulas.width, |atom, block, bits| {
                sets[atom].0[block] = bits
            });
            atoms.into_iter().zip(sets).collect::<Vec<_>>()
        };
        let pin = |symbol: usize| Atom::Pin(symbol, witness[symbol]);
        let mut start = Condition {
            atoms: pinned.iter().copied().map(pin).collect(),
            holds: samples.with_pins(pinned),
        };
        let limited = ranges.iter().filter(|(_, domain)| !domain.kind.is_any_word());
        let fits = on_all(limited.map(|&(formula, domain)| Atom::Fits(formula, domain)).collect());
        if (start.holds & !working).len() == 0 {
            return start;
        }
        let symbols = 0..witness.len();
        let ties = symbols.clone().flat_map(|late| (0..late).map(move |early| (early, late)));
        let ties = ties
            .filter(|&(a, b)| witness[a] == witness[b] && samples.domains[a] == samples.domains[b])
            .map(|(a, b)| Atom::Tie(a, b));
        let mut atoms = on_all(symbols.clone().map(pin).chain(ties).collect());
        let everything_pinned = atoms[..witness.len()]
            .iter()
            .fold(Condition { atoms: Vec::new(), holds: start.holds }, |all, &(atom, set)| {
                all.and(atom, set)
            });
        // A tie that most working samples have is taken first, or longer atoms would imitate it.
        for &(atom, set) in &atoms[witness.len()..] {
            if (start.holds & working & set).len() * 10 >= (start.holds & working).len() * 8
                && (start.holds & !set).len() > 0
            {
                start = start.and(atom, set);
            }
        }
        if (start.holds & !working).len() == 0 {
            return start;
        }
        let working = working & start.holds;
        atoms.extend(fits);
        atoms.extend(on_all(bounds(formulas, witness.len(), working, ranges)));
        atoms.extend(on_all(shortlist(formulas, working, start.holds & !working, ranges)));
        start = vectorized(
            #[inline(always)]
            || search(start, &atoms, working, everything_pinned),
        );
        start.atoms.sort_by_key(|atom| matches!(atom, Atom::Fits(..)));
        start
    }

    fn and(&self, atom: Atom, set: Set) -> Condition {
        Condition { atoms: [&self.atoms[..], &[atom]].concat(), holds: self.holds & set }
    }

    fn size(&self) -> u32 {
        self.atoms.iter().map(|atom| atom.size()).sum()
    }

    /// What a symbol is written as: the witness's value, or the first symbol that it is tied to.
    pub fn resolve(&self, symbol: usize) -> Result<usize, u64> {
        let mut alike = vec![symbol];
        for _ in 0..self.atoms.len() {
            for atom in &self.atoms {
                match *atom {
                    Atom::Pin(pinned, word) if alike.contains(&pinned) => return Err(word),
                    Atom::Tie(a, b) if alike.contains(&a) != alike.contains(&b) => {
                        alike.extend([a, b])
                    }
                    _ => {}
                }
            }
        }
        Ok(alike.into_iter().min().unwrap_or(symbol))
    }

    /// Whether it asks only for equal, fixed or fitting constants, or for small bounds.
    pub fn is_plain(&self) -> bool {
        !self.atoms.iter().any(|atom| matches!(atom, Atom::Compare(..) | Atom::PowerOfTwo(_)))
    }

    /// The symbols that have only one value.
    pub fn pins(&self, symbols: usize) -> Vec<usize> {
        (0..symbols).filter(|&symbol| self.resolve(symbol).is_err()).collect()
    }

    /// The symbols that are left in the rule, in order.
    pub fn free(&self, symbols: usize) -> Vec<usize> {
        (0..symbols).filter(|&symbol| self.resolve(symbol) == Ok(symbol)).collect()
    }

    /// Sets the pinned and tied constants of a tuple from the others.
    pub fn enforce(&self, tuple: &mut Tuple) {
        for symbol in 0..tuple.len() {
            tuple[symbol] = self.resolve(symbol).map_or_else(|word| word, |first| tuple[first]);
        }
    }

    /// The whole tuple, given values for the free symbols.
    pub fn complete(&self, domains: &[Domain], witness: &Tuple, values: &[u64]) -> Tuple {
        let mut tuple = witness.clone();
        for (symbol, &word) in self.free(tuple.len()).into_iter().zip(values) {
            tuple[symbol] = domains[symbol].admit(word).unwrap_or(witness[symbol]);
        }
        self.enforce(&mut tuple);
        tuple
    }

    pub fn holds_at(&self, values: &LeafValues) -> bool {
        self.atoms.iter().all(|atom| atom.holds_at(values))
    }
}

/// Beam search. A longer condition must cover more samples, or chance could explain them.
#[inline(always)]
fn search(start: Condition, atoms: &[(Atom, Set)], working: Set, mut best: Condition) -> Condition {
    let worth = |covered: usize, size: u32| {
        covered as f32 * (1.0 - 0.004 * size as f32) - 0.6 * size as f32
    };
    let mut beam = vec![start];
    for _ in 0..CONFIG.condition_atoms {
        let mut open = Vec::new();
        for (parent, condition) in beam.iter().enumerate() {
            let (size, failing) = (condition.size(), (condition.holds & !working).len());
            for &(atom, set) in atoms {
                let holds = condition.holds & set;
                let covered = (holds & working).len();
                let (wrong, value) = (holds.len() - covered, worth(covered, size + atom.size()));
                if wrong == failing
                    || size + atom.size() > CONFIG.condition_size
                    || value <= worth(best.holds.len(), best.size())
                {
                    continue;
                } else if wrong == 0 {
                    best = condition.and(atom, set);
                } else {
                    let precision = covered as f32 / (covered + wrong) as f32;
                    open.push((value * precision.sqrt(), parent, atom, set));
                }
            }
        }
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut next: Vec<Condition> = Vec::new();
        for (_, parent, atom, set) in open {
            if next.len() < CONFIG.condition_beam
                && next.iter().all(|known| known.holds != beam[parent].holds & set)
            {
                next.push(beam[parent].and(atom, set));
            }
        }
        beam = next;
    }
    best
}

/// The atoms that hold for the witness and best separate one block of working and failing samples.
fn shortlist<L: Lane>(
    formulas: &Formulas<L>,
    working: Set,
    failing: Set,
    ranges: &[(Formula, Domain)],
) -> Vec<Atom> {
    let spread = |set: Set, count: usize| set.members().step_by(set.len().div_ceil(count).max(1));
    let mut chosen: Vec<usize> = spread(working, LANES * 3 / 8).collect();
    let good = synth_isa::term::mask(chosen.len() as u32);
    chosen.extend(spread(failing, LANES - chosen.len()));
    let bad = synth_isa::term::mask(chosen.len() as u32) & !good;
    let gather = |leaf| {
        Lanes(std::array::from_fn(|lane| {
            L::new(formulas.sample(Formula::leaf(leaf, 1), *chosen.get(lane).unwrap_or(&0)))
        }))
    };
    let block: Vec<Lanes<L>> = (0..formulas.leaves.len()).map(gather).collect();

    let atoms = true_of_witness(formulas, ranges);
    let mut shortest = FxHashMap::<u64, Atom>::default();
    evaluate(&atoms, &[block], formulas.width, |atom, _, bits| {
        if bits & bad != bad {
            let known = shortest.entry(bits & (good | bad)).or_insert(atoms[atom]);
            *known = std::cmp::min_by_key(*known, atoms[atom], |atom| atom.size());
        }
    });
    let share =
        |bits: u64, of: u64| (bits & of).count_ones() as f32 / of.count_ones().max(1) as f32;
    let score = |bits, atom: Atom| {
        share(bits, good).powi(2) * (1.3 - share(bits, bad)) - 0.02 * atom.size() as f32
    };
    let mut ranked: Vec<(f32, u64, Atom)> =
        shortest.into_iter().map(|(bits, atom)| (score(bits, atom), bits, atom)).collect();
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    ranked.into_iter().take(CONFIG.atom_shortlist).map(|(.., atom)| atom).collect()
}

/// The tightest small bounds that the working samples give on each symbol, sum and difference, and
/// on each shift count of the replacement.
fn bounds<L: Lane>(
    formulas: &Formulas<L>,
    symbols: usize,
    working: Set,
    ranges: &[(Formula, Domain)],
) -> Vec<Atom> {
    let is_plain = |formula: &&Formula| {
        let is_linear = formula.op.is_none()
            || (matches!(formula.op, Some(BinaryOp::Add | BinaryOp::Sub))
                && formula.a != formula.b);
        is_linear && formula.outer.is_none() && usize::from(formula.a.max(formula.b)) < symbols
    };
    let mut atoms = Vec::new();
    for &formula in formulas
        .all
        .iter()
        .take_while(|formula| formula.size <= CONFIG.short_formula)
        .filter(is_plain)
        .chain(ranges.iter().filter(|range| range.1.counts().is_some()).map(|range| &range.0))
    {
        let values = || working.members().map(|sample| formulas.sample(formula, sample));
        let (least, greatest) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
        atoms.extend(
            (1..=CONFIG.small_bound).contains(&least).then_some(Atom::Below(formula, least, false)),
        );
        atoms.extend(
            (least < greatest && greatest < CONFIG.small_bound)
                .then(|| Atom::Below(formula, greatest + 1, true)),
        );
    }
    atoms
}

fn true_of_witness<L: Lane>(formulas: &Formulas<L>, ranges: &[(Formula, Domain)]) -> Vec<Atom> {
    let sides = formulas.leaf_formulas().chain(ranges.iter().map(|range| range.0));
    let sides: Vec<(Formula, u64)> = sides.map(|side| (side, formulas.sample(side, 0))).collect();
    let is_literal = |formula: Formula| {
        formula.op.is_none()
            && formulas.terms.as_const(formulas.leaves[usize::from(formula.a)].0).is_some()
    };
    let mut atoms = Vec::new();
    for &formula in formulas.all.iter().filter(|&&formula| !is_literal(formula)) {
        let value = formulas.sample(formula, 0);
        let equal = sides.iter().filter(|&&(side, side_value)| {
            side_value == value && side != formula && formula.size + side.size <= 11
        });
        atoms.extend(equal.map(|&(side, _)| Atom::Compare(CompareOp::Eq, formula, side, true)));
        let is_arithmetic =
            matches!(formula.op, None | Some(BinaryOp::Add | BinaryOp::Sub | BinaryOp::And))
                && formula.outer < Some(UnaryOp::Popcount);
        if formula.size > CONFIG.short_formula + u32::from(formula.op.is_none()) || !is_arithmetic {
            continue;
        }
        atoms.extend(value.is_power_of_two().then_some(Atom::PowerOfTwo(formula)));
        for &(side, side_value) in
            sides.iter().filter(|(side, _)| side.size == 1 && *side != formula)
        {
            if side_value != value {
                atoms.push(Atom::Compare(CompareOp::Eq, formula, side, false));
            }
            atoms.push(Atom::Compare(CompareOp::ULt, formula, side, value < side_value));
            if !is_literal(side) {
                atoms.push(Atom::Compare(CompareOp::ULt, side, formula, side_value < value));
            } else if side_value == 0 {
                let is_negative = CompareOp::SLt.apply(value, 0, formulas.width);
                atoms.push(Atom::Compare(CompareOp::SLt, formula, side, is_negative));
            }
        }
    }
    atoms
}
