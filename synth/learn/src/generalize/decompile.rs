//! Writes formulas and conditions in the description language. What is proved is this text.

use synth_isa::expr::{Expr, Infix, Kind, Prefix};
use synth_isa::term::simd::Lane;
use synth_isa::term::{
    BinaryOp, CompareOp, Term, TermId, Terms, UnaryOp, Valuation, Width, to_signed,
};
use synth_isa::{Machine, Operand};
use synth_search::alphabet::Domain;

use super::condition_inference::{Atom, Condition};
use super::formulas::{Formula, Formulas};

/// Names for `count` symbols that mean nothing else on `machine`.
pub(crate) fn symbol_names(machine: &Machine, count: usize) -> Vec<String> {
    let named = |stem: &str| match count {
        1 => vec![stem.to_owned()],
        _ => (1..=count).map(|number| format!("{stem}{number}")).collect(),
    };
    let stems = ["C".into(), "K".into()]
        .into_iter()
        .chain((0..).map(|more| format!("IMM{}", "_".repeat(more))));
    stems
        .map(|stem: String| named(&stem))
        .find(|names| names.iter().all(|name| machine.is_free_name(name)))
        .expect("there are endless stems")
}

pub(super) struct Decompiler<'a, L: Lane> {
    formulas: &'a Formulas<L>,
    domains: &'a [Domain],
    condition: &'a Condition,
    /// The first symbol that stands for an input, and not for an immediate.
    first_input: usize,
    /// The name of each immediate that is left in the rule, and of each input.
    names: std::collections::BTreeMap<usize, Expr>,
}

impl<'a, L: Lane> Decompiler<'a, L> {
    pub fn new(
        machine: &Machine,
        formulas: &'a Formulas<L>,
        pattern: &'a crate::discover::Pattern,
        condition: &'a Condition,
    ) -> Self {
        let (domains, inputs) = (&pattern.domains[..], &pattern.context.inputs);
        let first_input = domains.len() - inputs.len();
        let free = condition.free(first_input);
        let symbols = symbol_names(machine, free.len()).into_iter().map(Expr::name);
        let registers =
            (first_input..).zip(inputs.iter().map(|&(_, reg)| machine.register_expr(reg)));
        Decompiler {
            formulas,
            domains,
            condition,
            first_input,
            names: free.into_iter().zip(symbols).chain(registers).collect(),
        }
    }

    /// The names of the symbols that are neither pinned nor tied to an earlier one.
    pub fn free_names(&self) -> Vec<String> {
        self.condition
            .free(self.domains.len())
            .iter()
            .map(|symbol| self.names[symbol].to_string())
            .collect()
    }

    /// An immediate of the pattern.
    pub fn symbol(&self, symbol: usize) -> Operand {
        self.condition
            .resolve(symbol)
            .map_or_else(Operand::Constant, |symbol| Operand::Symbolic(self.name(symbol)))
    }

    /// An immediate of the replacement.
    pub fn operand(&self, formula: Formula, domain: Domain) -> Operand {
        let mut terms = self.arena();
        let whole = self.formula(&mut terms, formula);
        let word = match terms[whole] {
            Term::ZeroExtend(narrow) if terms.width(narrow) == domain.width() => narrow,
            _ => terms.extract(whole, 0, domain.width()),
        };
        let word = fold(&mut terms, word);
        match terms.as_const(word) {
            Some(word) => Operand::Constant(domain.admit(word).unwrap_or(word)),
            None => Operand::Symbolic(self.expr(&terms, word, domain.period)),
        }
    }

    /// What the pattern itself does not say.
    pub fn condition(&self) -> Option<Expr> {
        let equation = |input: usize| {
            let value = match self.condition.resolve(input) {
                Ok(symbol) => (symbol != input).then(|| self.name(symbol))?,
                Err(word) => literal(word, self.domains[input].width()),
            };
            Some(Expr::infix(Infix::Eq, &self.name(input), &value))
        };
        let equations = (self.first_input..self.domains.len()).filter_map(equation);
        let atoms = self.condition.atoms.iter().filter_map(|&atom| self.atom(atom));
        Expr::conjunction(atoms.chain(equations))
    }

    fn name(&self, symbol: usize) -> Expr {
        self.names[&symbol].clone()
    }

    fn arena(&self) -> Terms {
        let mut terms = Terms::default();
        self.domains.iter().for_each(|domain| _ = terms.var(domain.width()));
        terms
    }

    fn atom(&self, atom: Atom) -> Option<Expr> {
        let mut terms = self.arena();
        let bit = match atom {
            Atom::Pin(..) | Atom::Tie(..) => return None,
            Atom::Compare(op, a, b, expected) => {
                let (a, b) = (self.formula(&mut terms, a), self.formula(&mut terms, b));
                let bit = terms.compare(op, a, b);
                if expected { bit } else { terms.unary(UnaryOp::Not, bit) }
            }
            Atom::Below(formula, bound, expected) => {
                let (word, bound) =
                    (self.formula(&mut terms, formula), terms.constant(bound, self.formulas.width));
                let bit = terms.compare(CompareOp::ULt, word, bound);
                if expected { bit } else { terms.unary(UnaryOp::Not, bit) }
            }
            Atom::PowerOfTwo(formula) | Atom::Fits(formula, _) => {
                let word = self.formula(&mut terms, formula);
                let expr = terms.as_const(word).is_none().then(|| self.expr(&terms, word, None))?;
                return Some(if let Atom::Fits(_, domain) = atom {
                    in_range(&expr, domain)
                } else {
                    Expr::call("is_pow2", &[&expr])
                });
            }
        };
        let bit = fold(&mut terms, bit);
        terms.as_const(bit).is_none().then(|| self.expr(&terms, bit, None))
    }

    fn formula(&self, terms: &mut Terms, formula: Formula) -> TermId {
        let [a, b] = [formula.a, formula.b]
            .map(|leaf| self.copy(terms, self.formulas.leaves[usize::from(leaf)].0));
        let inner = formula.op.map_or(a, |op| terms.binary(op, a, b));
        let whole = formula.outer.map_or(inner, |op| terms.unary(op, inner));
        fold(terms, whole)
    }

    /// A term of the formulas in its shortest form, with pinned and tied symbols replaced.
    fn copy(&self, terms: &mut Terms, id: TermId) -> TermId {
        let Formulas { terms: source, shortest, .. } = self.formulas;
        if let Term::Var(var) = source[id] {
            return match self.condition.resolve(var.index()) {
                Ok(symbol) => terms.vars()[symbol],
                Err(word) => terms.constant(word, source.width(id)),
            };
        }
        let term = source[id].map(|operand| self.copy(terms, shortest[operand.index()]));
        terms.intern(term, source.width(id))
    }

    /// If the value is only read modulo `period`, a shift count need not be reduced first.
    fn expr(&self, terms: &Terms, id: TermId, period: Option<u64>) -> Expr {
        let width = terms.width(id);
        let exact = |id| self.expr(terms, id, None);
        let low = |id| self.expr(terms, id, period.filter(|period| period.is_power_of_two()));
        let signed = |id| Expr::call("signed", &[&exact(id)]);
        // A number has no width of its own, so beside another number it needs one.
        let sized = |id| match terms.as_const(id) {
            Some(_) if terms.width(id) != self.formulas.width => {
                Expr::call("zext", &[&exact(id), &number(terms.width(id).into())])
            }
            _ => exact(id),
        };
        match terms[id] {
            Term::Const(word) => literal(word, width),
            Term::Var(var) => match (self.name(var.index()), self.domains[var.index()].period) {
                (name, Some(modulus)) if period.is_none_or(|period| modulus % period != 0) => {
                    match modulus.is_power_of_two() {
                        true => Expr::infix(Infix::And, &name, &number((modulus - 1).into())),
                        false => Expr::infix(Infix::Rem, &name, &number(modulus.into())),
                    }
                }
                (name, _) => name,
            },
            Term::Unary(UnaryOp::Not, a) => match terms[a] {
                Term::Compare(op, x, y) => self.comparison(terms, op, x, y, false),
                _ => Kind::Prefix(Prefix::Invert, low(a)).into(),
            },
            Term::Unary(UnaryOp::Neg, a) => Kind::Prefix(Prefix::Minus, low(a)).into(),
            Term::Unary(UnaryOp::Clz, a) => Expr::call("clz", &[&exact(a)]),
            Term::Unary(UnaryOp::Ctz, a) => {
                let word = exact(a);
                let stated = Some(Expr::call("is_pow2", &[&word]));
                let is_power = self.condition.atoms.iter().any(|&atom| {
                    matches!(atom, Atom::PowerOfTwo(it) if it.outer != Some(UnaryOp::Ctz))
                        && self.atom(atom) == stated
                });
                Expr::call(if is_power { "log2" } else { "ctz" }, &[&word])
            }
            Term::Unary(UnaryOp::Popcount, a) => Expr::call("popcount", &[&exact(a)]),
            Term::Binary(op, a, b) => match op {
                BinaryOp::And => Expr::infix(Infix::And, &low(a), &low(b)),
                BinaryOp::Or => Expr::infix(Infix::Or, &low(a), &low(b)),
                BinaryOp::Xor => Expr::infix(Infix::Xor, &low(a), &low(b)),
                BinaryOp::Add => Expr::infix(Infix::Add, &low(a), &low(b)),
                BinaryOp::Sub => Expr::infix(Infix::Sub, &low(a), &low(b)),
                BinaryOp::Mul => Expr::infix(Infix::Mul, &low(a), &low(b)),
                BinaryOp::UMulHigh => Expr::call("umulh", &[&exact(a), &exact(b)]),
                BinaryOp::SMulHigh => Expr::call("smulh", &[&exact(a), &exact(b)]),
                BinaryOp::UDiv => Expr::infix(Infix::Div, &exact(a), &exact(b)),
                BinaryOp::URem => Expr::infix(Infix::Rem, &exact(a), &exact(b)),
                BinaryOp::SDiv => Expr::infix(Infix::Div, &signed(a), &exact(b)),
                BinaryOp::SRem => Expr::infix(Infix::Rem, &signed(a), &exact(b)),
                BinaryOp::Shl => Expr::infix(Infix::Shl, &sized(a), &exact(b)),
                BinaryOp::LShr => Expr::infix(Infix::Shr, &sized(a), &exact(b)),
                BinaryOp::AShr => {
                    Expr::infix(Infix::Shr, &Expr::call("signed", &[&sized(a)]), &exact(b))
                }
            },
            Term::Compare(op, a, b) => self.comparison(terms, op, a, b, true),
            Term::Ite(bit, a, b) => Kind::Choice(exact(bit), sized(a), exact(b)).into(),
            Term::Extract(a, from) => {
                Kind::Slice(exact(a), number((from + width - 1).into()), number(from.into())).into()
            }
            Term::ZeroExtend(a) => Expr::call("zext", &[&exact(a), &number(width.into())]),
            Term::SignExtend(a) => Expr::call("sext", &[&exact(a), &number(width.into())]),
            Term::Concat(high, rest) => Expr::call("concat", &[&sized(high), &sized(rest)]),
            Term::Memory(..) | Term::Load(..) | Term::Store(..) => {
                unreachable!("formulas read no memory")
            }
        }
    }

    fn comparison(
        &self,
        terms: &Terms,
        op: CompareOp,
        a: TermId,
        b: TermId,
        expected: bool,
    ) -> Expr {
        let side = |id| match (terms.as_const(id), op) {
            (Some(word), CompareOp::ULt) => number(word.into()),
            _ => self.expr(terms, id, None),
        };
        let flipped = terms.as_const(a).is_some();
        let (left, right) = if flipped { (side(b), side(a)) } else { (side(a), side(b)) };
        let infix = match (op == CompareOp::Eq, expected, flipped) {
            (true, true, _) => Infix::Eq,
            (true, false, _) => Infix::Ne,
            (false, true, false) => Infix::Lt,
            (false, false, false) => Infix::Ge,
            (false, true, true) => Infix::Gt,
            (false, false, true) => Infix::Le,
        };
        let left = if op == CompareOp::SLt { Expr::call("signed", &[&left]) } else { left };
        Expr::infix(infix, &left, &right)
    }
}

fn number(value: i128) -> Expr {
    Kind::Number(value).into()
}

fn literal(word: u64, width: Width) -> Expr {
    let signed = to_signed(word, width);
    number(if width > 8 && (-0x1_0000..0).contains(&signed) || (width > 1 && signed == -1) {
        signed.into()
    } else {
        word.into()
    })
}

fn in_range(expr: &Expr, domain: Domain) -> Expr {
    let synth_isa::Immediate { min, max, step, .. } = domain.kind;
    let offset = if min == 0 { expr.clone() } else { Expr::infix(Infix::Sub, expr, &number(min)) };
    let within = match min == -max - 1 && (max as u64 + 1).is_power_of_two() {
        true => Expr::call("fits_signed", &[expr, &number((max.ilog2() + 2).into())]),
        false => Expr::infix(Infix::Le, &offset, &number(max - min)),
    };
    let remainder = Expr::infix(Infix::And, &offset, &number((step - 1).into()));
    let aligned = Expr::infix(Infix::Eq, &remainder, &number(0));
    if step == 1 { within } else { Expr::infix(Infix::Both, &within, &aligned) }
}

/// `id` with every part that has no symbol replaced by its value, and without idle zeros.
fn fold(terms: &mut Terms, id: TermId) -> TermId {
    use BinaryOp::*;
    let term = terms[id].map(|operand| fold(terms, operand));
    if let Term::Binary(Add | Sub | Or | Xor | Shl | LShr | AShr, a, b) = term
        && terms.as_const(b) == Some(0)
    {
        return a;
    }
    let id = terms.intern(term, terms.width(id));
    if matches!(term, Term::Var(_))
        || term.operands().iter().any(|&operand| terms.as_const(operand).is_none())
    {
        return id;
    }
    let word = terms.evaluate(&Valuation::default()).word(id);
    terms.constant(word, terms.width(id))
}
