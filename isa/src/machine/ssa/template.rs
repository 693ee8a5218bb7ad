//! An instruction for every width, such as `{d} = add {flags} i{T} {a}, {b}`.

use std::ops::Range;

use crate::expr::Expr;
use crate::expr::lex::{is_name, is_name_byte};
use crate::machine::syntax::holes;
use crate::{Cost, Diagnostic};

/// The names of a template's widths. An operand has the first unless it says otherwise.
pub(crate) const VARIABLES: [&str; 2] = ["T", "U"];
const MAX_OPERANDS: usize = 6;

#[derive(Clone, Debug, Default)]
pub(crate) struct Template {
    pub name: String,
    pub pieces: Vec<Piece>,
    pub operands: Vec<(String, Size)>,
    /// Whether the first operand is what it defines.
    pub has_result: bool,
    pub effect: String,
    /// Each with the condition under which it makes poison.
    pub flags: Vec<(String, String)>,
    pub when: Option<Expr>,
    pub cost: Cost,
    /// The longest sequence that is enumerated with it; 0 if no search proposes it.
    pub reach: u8,
    /// The sets of operands, a bit for each, that a search may make constant.
    pub constants: Vec<u8>,
    /// The operand that a search keeps below the width.
    pub count: Option<usize>,
    /// Whether a search also has it for single bits.
    pub boolean: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Text(String),
    /// A position in [`VARIABLES`].
    Width(usize),
    Flags,
    Operand(usize),
}

/// The width of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Size {
    Bit,
    Variable(usize),
}

impl Template {
    /// One with this syntax, and nothing else yet.
    pub(crate) fn parse(syntax: &str) -> Result<Self, Diagnostic> {
        let (mut template, mut start) = (Template::default(), 0);
        for hole in holes(syntax)? {
            template.pieces.push(Piece::Text(syntax[start..hole.start - 1].into()));
            start = hole.end + 1;
            let piece = template.hole(syntax[hole.clone()].trim(), hole)?;
            template.pieces.push(piece);
        }
        template.pieces.push(Piece::Text(syntax[start..].into()));
        template.pieces.retain(|piece| *piece != Piece::Text(String::new()));
        template.has_result = matches!(
            &template.pieces[..],
            [Piece::Operand(0), Piece::Text(text), ..] if text.trim_start().starts_with('=')
        );
        let whole = |message: &str| Diagnostic::new(0..syntax.len(), message);
        template.name = template
            .keyword()
            .ok_or_else(|| whole("a syntax starts with a mnemonic, or with `{d} =` and one"))?
            .into();
        let is_unseen = |&(_, size): &(String, Size)| matches!(size, Size::Variable(at) if !template.pieces.contains(&Piece::Width(at)));
        if template.operands.iter().any(is_unseen) {
            return Err(whole("each width of an operand must stand in the syntax, as in `i{T}`"));
        }
        Ok(template)
    }

    fn hole(&mut self, text: &str, span: Range<usize>) -> Result<Piece, Diagnostic> {
        let variable = |name: &str| VARIABLES.iter().position(|&known| known == name.trim());
        if let Some(variable) = variable(text) {
            return Ok(Piece::Width(variable));
        } else if text == "flags" {
            return Ok(Piece::Flags);
        }
        let fault = |message: String| Diagnostic::new(span.clone(), message);
        let (name, size) = text.split_once(':').unwrap_or((text, VARIABLES[0]));
        let size = variable(size).map(Size::Variable).or((size.trim() == "1").then_some(Size::Bit));
        let size = size.ok_or_else(|| fault("the width of an operand is T, U or 1".into()))?;
        if !is_name(name) || self.position(name).is_some() {
            return Err(fault("expected the name of a new operand".into()));
        } else if self.operands.len() == MAX_OPERANDS {
            return Err(fault(format!("an instruction has at most {MAX_OPERANDS} operands")));
        }
        self.operands.push((name.into(), size));
        Ok(Piece::Operand(self.operands.len() - 1))
    }

    pub(crate) fn position(&self, operand: &str) -> Option<usize> {
        self.operands.iter().position(|(name, _)| name == operand)
    }

    /// The first word, after any result.
    pub(crate) fn keyword(&self) -> Option<&str> {
        let Piece::Text(text) = self.pieces.get(usize::from(self.has_result))? else { return None };
        text.trim_start_matches([' ', '=']).split_whitespace().next()
    }

    /// The letters that a width is written after.
    pub(crate) fn prefix(&self) -> Option<&str> {
        self.pieces.windows(2).find_map(|pair| match pair {
            [Piece::Text(text), Piece::Width(_)] => {
                text.rsplit(|c: char| !c.is_ascii_alphabetic()).next()
            }
            _ => None,
        })
    }

    pub(crate) fn has_width(&self, variable: usize) -> bool {
        self.pieces.contains(&Piece::Width(variable))
    }

    /// Its text, with `fill` giving each hole.
    pub(crate) fn spell(&self, mut fill: impl FnMut(&Piece) -> String) -> String {
        let mut spelled = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) if spelled.ends_with(' ') => spelled += text.trim_start(),
                Piece::Text(text) => spelled += text,
                hole => spelled += &fill(hole),
            }
        }
        spelled
    }
}

/// The words and marks of a template's text, between which spacing is free.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let word = rest.bytes().take_while(|&byte| is_name_byte(byte) || byte == b'@').count();
        let token;
        (token, rest) = rest.split_at(word.max(rest.chars().next()?.len_utf8()));
        Some(token)
    })
}
