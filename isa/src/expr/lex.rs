//! Splits expressions, and the operands of instructions, into tokens.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Name,
    Number(u64),
    /// An operator or any other mark.
    Mark,
    /// In what an alias means: an operand that is already read, by its index.
    Hole(u8),
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub span: Range<usize>,
}

pub(crate) type Tokens = SmallVec<Token, 8>;

/// The most tokens in one instruction, statement or expression.
const MAX_TOKENS: usize = 1 << 16;

const PAIRS: [&[u8]; 8] = [b"<<", b">>", b"==", b"!=", b"<=", b">=", b"&&", b"||"];

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Whether `text` is one `Name` token.
pub(crate) fn is_name(text: &str) -> bool {
    text.bytes().all(is_name_byte) && text.bytes().next().is_some_and(|b| !b.is_ascii_digit())
}

/// The tokens of `text[range]`, with spans in `text`.
pub(crate) fn lex(text: &str, range: Range<usize>) -> Result<Tokens, Diagnostic> {
    let mut tokens = Tokens::new();
    let mut start = range.start;
    while let Some(first) = text[start..range.end].chars().next() {
        let rest = &text.as_bytes()[start..range.end];
        let word = rest.iter().take_while(|&&byte| is_name_byte(byte)).count();
        let length = match word {
            0 if PAIRS.iter().any(|pair| rest.starts_with(pair)) => 2,
            0 => first.len_utf8(),
            _ => word,
        };
        let span = start..start + length;
        start = span.end;
        let kind = match word {
            0 if first.is_whitespace() => continue,
            0 => TokenKind::Mark,
            _ if first.is_ascii_digit() => TokenKind::Number(
                number(&text[span.clone()])
                    .map_err(|cause| Diagnostic::new(span.clone(), cause))?,
            ),
            _ => TokenKind::Name,
        };
        if tokens.len() == MAX_TOKENS {
            return Err(Diagnostic::limit(span, format!("this has more than {MAX_TOKENS} tokens")));
        }
        tokens.push(Token { kind, span });
    }
    Ok(tokens)
}

fn number(text: &str) -> Result<u64, String> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let malformed = || format!("`{text}` is not a number");
    let mut value = None;
    for digit in digits.chars().filter(|&c| c != '_') {
        let digit = digit.to_digit(radix).ok_or_else(malformed)?;
        let next = value.unwrap_or(0u64).checked_mul(radix.into());
        let next = next.and_then(|shifted| shifted.checked_add(digit.into()));
        value = Some(next.ok_or_else(|| format!("`{text}` does not fit in 64 bits"))?);
    }
    match value.ok_or_else(malformed)? {
        8.. if radix == 10 && text.starts_with('0') => {
            Err(format!("`{text}` could be octal or decimal: drop the zero, or use `0x`"))
        }
        value => Ok(value),
    }
}
