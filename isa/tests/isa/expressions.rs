//! The expression language: its grammar, what it computes, and what it refuses.

use fastrand::Rng;
use synth_isa::execute::Start;
use synth_isa::expr::{Expr, Infix, Kind, Prefix};

use crate::fixture::{risc, value};

fn random(rng: &mut Rng, depth: u32) -> Expr {
    use Infix::*;
    let infixes =
        [Mul, Div, Rem, Add, Sub, Shl, Shr, And, Xor, Or, Eq, Ne, Lt, Le, Gt, Ge, Both, Either];
    let infix = rng.choice(infixes).unwrap();
    let prefix = rng.choice([Prefix::Minus, Prefix::Invert, Prefix::Not]).unwrap();
    let (shape, number) = (rng.u8(..if depth == 0 { 2 } else { 12 }), rng.i64(..) >> rng.u8(..64));
    let mut part = || random(rng, depth - 1);
    let kind = match shape {
        0 => Kind::Number(number.into()),
        1 => Kind::Name("x".into()),
        // `-1` is read as a literal, so no prefix stands on one.
        2 => Kind::Prefix(prefix, Expr::infix(infix, &part(), &part())),
        3 => Kind::Prefix(prefix, Kind::Prefix(Prefix::Minus, Expr::name("y")).into()),
        4 => Kind::Choice(part(), part(), part()),
        5 => Kind::Call("f".into(), vec![part(), part()]),
        6 => Kind::Index(part(), part(), (number < 0).then(part)),
        7 => Kind::Slice(part(), part(), part()),
        _ => Kind::Infix(infix, part(), part()),
    };
    kind.into()
}

#[test]
fn what_is_printed_reads_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..5000 {
        let expr = random(&mut rng, 4);
        assert_eq!(Expr::parse(&expr.to_string()).as_ref(), Ok(&expr), "{expr}");
    }
}

#[test]
fn operators_bind_as_in_rust() {
    for (text, same, other) in [
        ("a - b - c", "(a - b) - c", "a - (b - c)"),
        ("a + b * c", "a + (b * c)", "(a + b) * c"),
        ("a / b % c", "(a / b) % c", "a / (b % c)"),
        ("a << b + c", "a << (b + c)", "(a << b) + c"),
        ("a & b >> c", "a & (b >> c)", "(a & b) >> c"),
        ("a ^ b & c", "a ^ (b & c)", "(a ^ b) & c"),
        ("a | b ^ c", "a | (b ^ c)", "(a | b) ^ c"),
        ("a | b == c", "(a | b) == c", "a | (b == c)"),
        ("a && b < c", "a && (b < c)", "(a && b) < c"),
        ("a || b && c", "a || (b && c)", "(a || b) && c"),
        ("a ? b : c ? d : e", "a ? b : (c ? d : e)", "(a ? b : c) ? d : e"),
        ("-a[0]", "-(a[0])", "(-a)[0]"),
        ("~a * b", "(~a) * b", "~(a * b)"),
        ("0x1_0 + 0b11", "16 + 3", "10 + 11"),
    ] {
        let [text, same, other] = [text, same, other].map(|text| Expr::parse(text).unwrap());
        assert_eq!(text, same);
        assert_ne!(text, other);
    }
}

/// The operands as unsigned and as signed integers, and their width.
#[derive(Clone, Copy)]
struct Arguments {
    a: i128,
    b: i128,
    sa: i128,
    sb: i128,
    w: i128,
}

impl Arguments {
    fn bit(self, position: i128) -> i128 {
        self.a >> position.rem_euclid(self.w) & 1
    }

    /// The word whose bit n is bit `from(n)` of `a`.
    fn permuted(self, from: impl Fn(i128) -> i128) -> i128 {
        (0..self.w).map(|n| self.bit(from(n)) << n).sum()
    }

    fn leading_zeros(self) -> i128 {
        (0..self.w).rev().take_while(|&n| self.bit(n) == 0).count() as i128
    }
}

type Meaning = fn(Arguments) -> i128;

const MEANINGS: &[(&str, Meaning)] = &[
    ("r0 + r1", |o| o.a + o.b),
    ("r0 - r1", |o| o.a - o.b),
    ("r0 * r1", |o| o.sa * o.sb),
    ("r0 / r1", |o| o.a.checked_div(o.b).unwrap_or(-1)),
    ("r0 % r1", |o| o.a.checked_rem(o.b).unwrap_or(o.a)),
    ("signed(r0) / r1", |o| o.sa.checked_div(o.sb).unwrap_or(if o.sa < 0 { 1 } else { -1 })),
    ("r0 % signed(r1)", |o| o.sa.checked_rem(o.sb).unwrap_or(o.a)),
    ("r0 & r1", |o| o.a & o.b),
    ("r0 | r1", |o| o.a | o.b),
    ("r0 ^ r1", |o| o.a ^ o.b),
    ("-r0", |o| -o.a),
    ("~r0", |o| -o.a - 1),
    ("r0 << r1", |o| o.a << o.b.min(64)),
    ("r0 << r1[1:0]", |o| o.a << (o.b % 4)),
    ("r0 >> r1", |o| o.a >> o.b.min(64)),
    ("signed(r0) >> r1", |o| o.sa >> o.b.min(64)),
    ("zext(r0 == r1)", |o| (o.a == o.b).into()),
    ("zext(r0 != r1)", |o| (o.a != o.b).into()),
    ("zext(r0 < r1)", |o| (o.a < o.b).into()),
    ("zext(r0 <= r1)", |o| (o.a <= o.b).into()),
    ("zext(r0 > r1)", |o| (o.a > o.b).into()),
    ("zext(r0 >= r1)", |o| (o.a >= o.b).into()),
    ("zext(signed(r0) < r1)", |o| (o.sa < o.sb).into()),
    ("zext(r0 <= signed(r1))", |o| (o.sa <= o.sb).into()),
    ("zext(signed(r0) > -2)", |o| (o.sa > -2).into()),
    ("zext(signed(r0) >= signed(r1))", |o| (o.sa >= o.sb).into()),
    ("zext(r0[0] && !r1[0])", |o| (o.a % 2 == 1 && o.b % 2 == 0).into()),
    ("sext(r0[0] || r1[0])", |o| -i128::from(o.a % 2 == 1 || o.b % 2 == 1)),
    ("r0[1] ? r1 : 3", |o| if o.bit(1) == 1 { o.b } else { 3 }),
    ("zext(r0[2:1])", |o| o.a / 2 % 4),
    ("sext(r0[2:1])", |o| o.bit(1) - 2 * o.bit(2)),
    ("zext(sext(r0[0], 2))", |o| 3 * o.bit(0)),
    ("zext(concat(r0[0], zext(0, 1), r1[0]))", |o| o.a % 2 * 4 + o.b % 2),
    ("reverse(r0, 1)", |o| o.permuted(|n| o.w - 1 - n)),
    ("rotl(r0, r1)", |o| o.permuted(|n| n - o.b)),
    ("rotr(r0, r1)", |o| o.permuted(|n| n + o.b)),
    ("width(r0) - width(r0[1:0])", |o| o.w - 2),
    ("clz(r0)", Arguments::leading_zeros),
    ("ctz(r0)", |o| (0..o.w).take_while(|&n| o.bit(n) == 0).count() as i128),
    ("popcount(r0)", |o| (0..o.w).map(|n| o.bit(n)).sum()),
    ("log2(r0)", |o| o.a.checked_ilog2().map_or(-1, i128::from)),
    ("zext(is_pow2(r0))", |o| (0..o.w).any(|n| o.a == 1 << n).into()),
    ("zext(fits_signed(r0, 2))", |o| (-2..2).contains(&o.sa).into()),
    ("umulh(r0, r1)", |o| ((o.a as u128 * o.b as u128) >> o.w) as i128),
    ("smulh(r0, r1)", |o| (o.sa * o.sb) >> o.w),
    ("min(r0, r1)", |o| o.a.min(o.b)),
    ("max(r0, r1)", |o| o.a.max(o.b)),
    ("min(signed(r0), r1)", |o| o.sa.min(o.sb)),
    ("max(r0, signed(r1))", |o| o.sa.max(o.sb)),
    ("mem[r0 + r1]", |o| o.a + o.b),
];

#[test]
fn operators_and_builtins_agree_with_integers() {
    let mut rng = Rng::with_seed(2);
    for width in [3, 5, 8, 32, 64] {
        let (machine, size) = (risc(width), 1i128 << width);
        let mut words = vec![0, 1, 2, width.into(), size / 2 - 1, size / 2, size - 2, size - 1];
        words.extend((0..6).map(|_| rng.i128(0..size)));
        let signed = |word: i128| if word < size / 2 { word } else { word - size };
        for (&a, &b) in words.iter().flat_map(|a| words.iter().map(move |b| (a, b))) {
            let operands = Arguments { a, b, sa: signed(a), sb: signed(b), w: width.into() };
            for (text, meaning) in MEANINGS {
                let found = value(&machine, &[("r0", a as u64), ("r1", b as u64)], text, width);
                let expected = meaning(operands).rem_euclid(size) as u64;
                assert_eq!(found, expected, "{text} on {a}, {b} at {width} bits");
            }
        }
    }
}

#[test]
fn plain_numbers_are_exact_and_words_wrap() {
    let machine = risc(8);
    for (text, expected) in [
        ("(1 << W) - 1", 255),
        ("(200 + 100) / 2", 150),
        ("(zext(200, 8) + 100) / 2", 22),
        ("signed(-8) / 2", 252),
        ("zext(-8) / 2", 124),
        ("signed(-8) >> 1", 252),
        ("-8 >> 1", 124),
        ("-1 == 255 ? 1 : 2", 1),
        ("-1 == 254 ? 1 : 2", 2),
        ("W == 8 ? 1 : r0[63:32]", 1),
        ("zext(3, min(W, 16)) + max(1, 2)", 5),
        ("log2(1 << 40)", 40),
        ("reverse(0x12, 4)", 0x21),
        ("0x1234[11:4]", 0x23),
    ] {
        assert_eq!(value(&machine, &[], text, 8), expected, "{text}");
    }
}

#[test]
fn faults_name_their_cause_and_place() {
    let machine = risc(8);
    let negative = "a negative number in an unsigned operation";
    for (text, place, cause) in [
        ("r0 +", "", "expected a value, found nothing"),
        ("(r0", "", "expected `)`, found nothing"),
        ("r0 r1", "r1", "expected an operator or the end, found `r1`"),
        ("r0 = r1", "=", "expected an operator, found `=`"),
        ("r0 < r1 <= r2", "<=", "comparisons do not chain"),
        ("1x", "1x", "`1x` is not a number"),
        ("010", "010", "`010` could be octal or decimal: drop the zero, or use `0x`"),
        (
            "0x10000000000000000",
            "0x10000000000000000",
            "`0x10000000000000000` does not fit in 64 bits",
        ),
        ("r0 + 256", "256", "256 does not fit in 8 bits"),
        ("r0 + -129", "-129", "-129 does not fit in 8 bits"),
        ("r0 + r1[3:0]", "r1[3:0]", "expected 8 bits, found 4 bits"),
        ("r0 == r1", "r0 == r1", "expected 8 bits, found 1 bit"),
        ("r0 ? 1 : 2", "r0", "expected 1 bit, found 8 bits"),
        ("zext(!r0)", "r0", "expected 1 bit, found 8 bits"),
        ("zext(r0[3:0] << r1)", "r1", "expected 4 bits, found 8 bits"),
        ("zext(r0, 4)", "r0", "cannot extend 8 bits to 4"),
        ("zext(r0, 65)", "65", "a width must be from 1 to 64, not 65"),
        ("r0[8]", "8", "a bit's position must be from 0 to 7, not 8"),
        ("r0[r1]", "r1", "a bit's position must be a fixed number"),
        ("r0[3:4]", "4", "the low end of a slice must be from 0 to 3, not 4"),
        ("concat(r0, 0)", "0", "each part of a `concat` needs a width of its own"),
        ("concat(zext(r0, 60), r1)", "r1", "a word has at most 64 bits"),
        ("reverse(r0, 3)", "3", "the parts must fill the word"),
        ("mem[r0, 12]", "12", "12 bits are not some 8-bit cells of `mem`"),
        ("mem", "mem", "`mem` is a memory: write `mem[address]`"),
        ("r0[1, 8]", "r0", "`r0` is not a memory"),
        ("zext(r0 < -1)", "-1", negative),
        ("-8 / 2", "-8", negative),
        ("r0 % -2", "-2", negative),
        ("max(-1, r0)", "-1", negative),
        ("clz(r0, r1)", "clz(r0, r1)", "expected `clz(x)`"),
        ("add(r0)", "add(r0)", "expected `add(a, b)`"),
        ("add(r0, r1[0])", "add(r0, r1[0])", "in `add`: expected 8 bits, found 1 bit"),
        ("pop()", "pop()", "there is no stack to pop here"),
        ("clzz(r0)", "clzz(r0)", "unknown function `clzz`"),
        ("r16", "r16", "unknown name `r16`"),
    ] {
        let lowered = Expr::parse(text).and_then(|expr| Start::new(&machine).lower(&expr, 8));
        let fault = lowered.expect_err(text);
        assert_eq!((&text[fault.span], &*fault.message), (place, cause), "{text}");
    }
}
