//! How operands refer to symbols.

use super::scan::{is_name_char, words};

/// Relocations whose label only marks the instruction that has the other half of an address.
const PARTNERED: [&str; 4] = ["%pcrel_lo", "%tlsdesc_load_lo", "%tlsdesc_add_lo", "%tlsdesc_call"];

/// What an expression does with a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    /// Takes it as it is.
    Exact,
    /// Takes its distance from another symbol, as a jump table or a size does.
    Difference,
    /// Adds so many bytes.
    Offset(i64),
    /// Computes something else.
    Other,
}

/// Each symbol among `operands`, with its use. Registers are among them, since a symbol may have
/// a register's name.
pub(super) fn references(operands: &str) -> impl Iterator<Item = (&str, Use)> {
    let is_partnered = |operand: &str| PARTNERED.iter().any(|name| operand.contains(name));
    operands.split(',').filter(move |operand| !is_partnered(operand)).flat_map(|operand| {
        let tokens = tokens(operand);
        let usage = match tokens[..] {
            [_] => Use::Exact,
            [a, "-", b] if is_symbol(a) && is_symbol(b) => Use::Difference,
            [_, sign @ ("+" | "-"), number] if let Ok(bytes) = decimal(number) => {
                Use::Offset(if sign == "-" { -bytes } else { bytes })
            }
            _ => Use::Other,
        };
        tokens.into_iter().filter(|token| is_symbol(token)).map(move |name| (name, usage))
    })
}

fn decimal(number: &str) -> Result<i64, std::num::ParseIntError> {
    // A leading zero makes it octal.
    if number.len() > 1 && number.starts_with('0') { "".parse() } else { number.parse() }
}

/// The names, numbers and operators of an operand, without brackets, relocations and a base register.
fn tokens(operand: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), operand.trim());
    if let Some((offset, base)) = rest.strip_suffix(')').and_then(|text| text.rsplit_once('('))
        && offset.trim_end().ends_with(|c| c == ')' || is_name_char(c))
        && offset.matches('%').count() <= offset.matches(')').count()
        && words(base).count() == 1
    {
        rest = offset;
    }
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let is_relocation = "%@".contains(first) && after.starts_with(char::is_alphabetic);
        let is_word = is_relocation || is_name_char(first);
        let tail = if is_word { after.trim_start_matches(is_name_char) } else { after };
        if !is_relocation && !first.is_whitespace() && !"()\"".contains(first) {
            tokens.push(&rest[..rest.len() - tail.len()]);
        }
        rest = tail;
    }
    tokens
}

fn is_symbol(token: &str) -> bool {
    token.starts_with(|c: char| is_name_char(c) && !c.is_ascii_digit()) || numeric(token).is_some()
}

/// For `1f` or `1b`: the label's number, and whether the next such label is meant.
pub(super) fn numeric(name: &str) -> Option<(u64, bool)> {
    let number = name.strip_suffix(['f', 'b'])?.parse().ok()?;
    Some((number, name.ends_with('f')))
}

/// `text` with a symbol in place of each relocation such as `%lo(x+4)`, if it has one.
pub(super) fn without_relocations(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((head, tail)) = rest.split_once('%') {
        let (operator, inner) = tail.split_once('(')?;
        if !operator.starts_with(char::is_alphabetic) || !operator.chars().all(is_name_char) {
            return None;
        }
        let mut depth = 1;
        let end = inner.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        })?;
        plain.extend([head, "Relocated"]);
        rest = &inner[end + 1..];
    }
    (!plain.is_empty()).then(|| plain + rest)
}
