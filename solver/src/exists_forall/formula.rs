//! The two quantifier-free questions of the CEGIS loop: to verify witnesses, and to find choices.

use synth_term::{
    BinaryOp, Choice, CompareOp, Inputs, Question, Term, TermId, Terms, UnaryOp, Valuation,
};

use super::witness::{Witness, Witnesses};

/// Does one of `candidates` serve each input?
pub fn any_serves(witnesses: &Witnesses<'_>, candidates: &[Witness]) -> Question {
    let (question, mut terms) = (witnesses.question, witnesses.terms.clone());
    let mut instance = |witness: &Witness| {
        let copies = witnesses.substitute(&mut terms, witness);
        let copy = |id: TermId| copies[id.index()];
        let assumptions: Vec<_> = question.assumptions.iter().copied().map(copy).collect();
        (assumptions, question.pairs.iter().map(|&(a, b)| (copy(a), copy(b))).collect::<Vec<_>>())
    };
    let mut instances: Vec<_> = candidates.iter().map(&mut instance).collect();
    let (mut assumptions, pairs) = instances.pop().expect("a witness");
    for (assumed, pairs) in instances {
        assumptions.extend(assumed);
        let agree = all_equal(&mut terms, &pairs);
        assumptions.push(terms.unary(UnaryOp::Not, agree));
    }
    Question { terms, assumptions, pairs }.compacted()
}

/// Do `inputs` refute the question whatever is chosen? A counterexample is a choice that serves.
pub fn none_serves(question: &Question, choices: &[Choice], inputs: &Valuation) -> Question {
    let mut terms = question.terms.clone();
    let copies = terms.import(&question.terms, |terms, leaf| match terms[leaf] {
        Term::Var(var) if choices.iter().all(|choice| choice.var != leaf) => {
            terms.constant(inputs.var(var), terms.width(leaf))
        }
        _ => leaf,
    });
    let copy = |id: TermId| copies[id.index()];
    let mut assumptions = Vec::new();
    for choice in choices.iter().filter(|choice| !choice.is_free) {
        let mut among = terms.constant(0, 1);
        for &kin in &choice.kin {
            let same = terms.compare(CompareOp::Eq, choice.var, copy(kin));
            among = terms.binary(BinaryOp::Or, among, same);
        }
        assumptions.push(among);
    }
    for &access in &copies {
        assumptions.extend(fix_cells(&mut terms, access, inputs));
    }
    let pairs: Vec<_> = question.pairs.iter().map(|&(a, b)| (copy(a), copy(b))).collect();
    let agree = all_equal(&mut terms, &pairs);
    let mut refuted = terms.unary(UnaryOp::Not, agree);
    for &bit in &question.assumptions {
        refuted = terms.binary(BinaryOp::And, refuted, copy(bit));
    }
    let pairs = vec![(terms.constant(1, 1), refuted)];
    Question { terms, assumptions, pairs }.compacted()
}

/// The bit that all pairs are equal. Two memories are compared wherever either was stored to.
fn all_equal(terms: &mut Terms, pairs: &[(TermId, TermId)]) -> TermId {
    let mut words = Vec::new();
    for &(a, b) in pairs {
        if !terms[a].is_memory() {
            words.push((a, b));
            continue;
        }
        for (address, value) in terms.stores(a).chain(terms.stores(b)).collect::<Vec<_>>() {
            let width = terms.width(value);
            words.push((terms.load(a, address, width), terms.load(b, address, width)));
        }
    }
    let yes = terms.constant(1, 1);
    words.into_iter().fold(yes, |all, (a, b)| {
        let same = terms.compare(CompareOp::Eq, a, b);
        terms.binary(BinaryOp::And, all, same)
    })
}

/// Bits that say that the cells under an access start as `inputs` have them. The address may
/// depend on a choice.
fn fix_cells(terms: &mut Terms, access: TermId, inputs: &Valuation) -> Vec<TermId> {
    let (memory, first, value) = match terms[access] {
        Term::Load(memory, address) => (memory, address, access),
        Term::Store(memory, address, value) => (memory, address, value),
        _ => return Vec::new(),
    };
    let (id, cell, width) = (terms.memory_of(access), terms.width(memory), terms.width(first));
    let (start, cells) = (terms.memory(id, width, cell), terms.width(value) / cell);
    let fix = |offset: u32| {
        let offset = terms.constant(offset.into(), width);
        let address = terms.binary(BinaryOp::Add, first, offset);
        let mut held = terms.constant(0, cell);
        for (&(_, listed), &word) in inputs.cells.range((id, 0)..=(id, u64::MAX)) {
            let (listed, word) = (terms.constant(listed, width), terms.constant(word, cell));
            let is_it = terms.compare(CompareOp::Eq, address, listed);
            held = terms.ite(is_it, word, held);
        }
        let loaded = terms.load(start, address, cell);
        terms.compare(CompareOp::Eq, loaded, held)
    };
    (0..cells).map(fix).collect()
}
