//! A question as an SMT-LIB script, term for term, with nothing simplified.

use std::fmt::Write;

use crate::{BinaryOp, CompareOp, Question, Term, TermId, Terms, UnaryOp, VarId, Width};

impl Question {
    /// A script that is satisfiable exactly when the question can be refuted. `name` gives
    /// a comment for each variable.
    pub fn to_smtlib(&self, name: impl Fn(VarId) -> String) -> String {
        let terms = &self.terms;
        let used = terms.reachable(self.roots());
        let used = || terms.ids().filter(|id| used[id.index()]);
        let logic = if used().any(|id| terms[id].is_memory()) { "QF_ABV" } else { "QF_BV" };
        let mut script = format!("(set-logic {logic})\n");
        let mut line = |text: String| writeln!(script, "{text}").expect("a string has room");
        for id in used() {
            let (symbol, sort) = (symbol(id), sort(terms, id));
            line(match (terms[id], definition(terms, id)) {
                (_, Some(value)) => format!("(define-fun {symbol} () {sort} {value})"),
                (Term::Var(var), _) => format!("(declare-fun {symbol} () {sort}) ; {}", name(var)),
                _ => format!("(declare-fun {symbol} () {sort})"),
            });
        }
        for &bit in &self.assumptions {
            line(format!("(assert (= {} #b1))", symbol(bit)));
        }
        let differs =
            |&(a, b): &(TermId, TermId)| format!(" (distinct {} {})", symbol(a), symbol(b));
        line(format!(
            "(assert (or false false{}))",
            self.pairs.iter().map(differs).collect::<String>()
        ));
        line("(check-sat)".into());
        script
    }
}

fn symbol(id: TermId) -> String {
    format!("t{}", id.index())
}

fn sort(terms: &Terms, id: TermId) -> String {
    let word = format!("(_ BitVec {})", terms.width(id));
    terms.address_width(id).map_or(word.clone(), |bits| format!("(Array (_ BitVec {bits}) {word})"))
}

/// `None` for an unknown.
fn definition(terms: &Terms, id: TermId) -> Option<String> {
    let (width, s) = (terms.width(id), symbol);
    let cell_address = |address, offset: Width| {
        format!("(bvadd {} {})", s(address), constant(offset.into(), terms.width(address)))
    };
    Some(match terms[id] {
        Term::Var(_) | Term::Memory(..) => return None,
        Term::Const(value) => constant(value, width),
        Term::Unary(op, a) => unary(op, &s(a), width),
        Term::Binary(op, a, b) => binary(op, &s(a), &s(b), width),
        Term::Compare(op, a, b) => {
            let test = match op {
                CompareOp::Eq => "=",
                CompareOp::ULt => "bvult",
                CompareOp::SLt => "bvslt",
            };
            format!("(ite ({test} {} {}) #b1 #b0)", s(a), s(b))
        }
        Term::Ite(bit, a, b) => format!("(ite (= {} #b1) {} {})", s(bit), s(a), s(b)),
        Term::Extract(a, low) => extract(&s(a), low, width),
        Term::ZeroExtend(a) => extend("zero", &s(a), width - terms.width(a)),
        Term::SignExtend(a) => extend("sign", &s(a), width - terms.width(a)),
        Term::Concat(high, low) => format!("(concat {} {})", s(high), s(low)),
        Term::Load(memory, address) => (0..width / terms.width(memory))
            .map(|offset| format!("(select {} {})", s(memory), cell_address(address, offset)))
            .reduce(|low, high| format!("(concat {high} {low})"))?,
        Term::Store(memory, address, value) => {
            (0..terms.width(value) / width).fold(s(memory), |memory, offset| {
                let cell = extract(&s(value), offset * width, width);
                format!("(store {memory} {} {cell})", cell_address(address, offset))
            })
        }
    })
}

fn unary(op: UnaryOp, a: &str, width: Width) -> String {
    let zeros_before = |position: &dyn Fn(Width) -> Width| {
        (0..width).rfold(constant(width.into(), width), |otherwise, count| {
            let (bit, count) = (extract(a, position(count), 1), constant(count.into(), width));
            format!("(ite (= {bit} #b1) {count} {otherwise})")
        })
    };
    match op {
        UnaryOp::Not => format!("(bvnot {a})"),
        UnaryOp::Neg => format!("(bvneg {a})"),
        UnaryOp::Clz => zeros_before(&|count| width - 1 - count),
        UnaryOp::Ctz => zeros_before(&|count| count),
        UnaryOp::Popcount => (0..width).fold(constant(0, width), |count, position| {
            format!("(bvadd {count} {})", extend("zero", &extract(a, position, 1), width - 1))
        }),
    }
}

fn binary(op: BinaryOp, a: &str, b: &str, width: Width) -> String {
    let high_half = |kind| {
        let product = format!("(bvmul {} {})", extend(kind, a, width), extend(kind, b, width));
        extract(&product, width, width)
    };
    let name = match op {
        BinaryOp::UMulHigh => return high_half("zero"),
        BinaryOp::SMulHigh => return high_half("sign"),
        BinaryOp::And => "bvand",
        BinaryOp::Or => "bvor",
        BinaryOp::Xor => "bvxor",
        BinaryOp::Add => "bvadd",
        BinaryOp::Sub => "bvsub",
        BinaryOp::Mul => "bvmul",
        BinaryOp::UDiv => "bvudiv",
        BinaryOp::URem => "bvurem",
        BinaryOp::SDiv => "bvsdiv",
        BinaryOp::SRem => "bvsrem",
        BinaryOp::Shl => "bvshl",
        BinaryOp::LShr => "bvlshr",
        BinaryOp::AShr => "bvashr",
    };
    format!("({name} {a} {b})")
}

fn constant(value: u64, width: Width) -> String {
    format!("(_ bv{value} {width})")
}

fn extract(a: &str, low: Width, width: Width) -> String {
    format!("((_ extract {} {low}) {a})", low + width - 1)
}

fn extend(kind: &str, a: &str, by: Width) -> String {
    format!("((_ {kind}_extend {by}) {a})")
}
