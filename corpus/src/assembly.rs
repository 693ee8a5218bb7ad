//! Assembly text in the manner of the GNU assembler, as gcc and clang write it, or as plain as
//! one instruction on each line.
//!
//! `scan` splits it into statements, `symbols` collects what the directives say of each name,
//! `read` makes functions of the rest, `guards` marks what must not change, and `edit` writes
//! changed functions back into the text. Code changes only if all that could affect it was
//! understood: whatever was not is a barrier, or freezes its function or the whole file.

mod directive;
mod edit;
mod guards;
mod instruction;
mod read;
mod reference;
mod scan;
mod symbols;

use std::ops::Range;

use rustc_hash::FxHashMap;
use synth_isa::{Error, Live, Machine, Source};
use synth_program::{Function, Program, Surroundings};

use crate::Architecture;

/// A text, and the program in it. A step's origin is its statement.
#[derive(Clone, Debug)]
pub struct Assembly<'t> {
    /// The code.
    pub program: Program,
    /// What the text says that it was built for.
    pub architecture: Option<Architecture>,
    source: &'t Source,
    statements: Vec<Statement>,
    /// The source files that debug information names.
    files: FxHashMap<u64, &'t str>,
}

/// A label, a directive or an instruction.
#[derive(Clone, Debug)]
struct Statement {
    kind: Kind,
    /// Without a label's colon.
    span: Range<usize>,
    /// From 1.
    line: usize,
    /// The file number and line of the source that it was compiled from.
    position: Option<(u64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Label,
    Directive,
    Instruction,
    /// Inline assembly starts or ends.
    Inline(bool),
    /// A comment turns `optimize` off, or on again.
    Off(bool),
    /// The preprocessor's `#endif`, with the statement of its `#if`.
    Conditional {
        opened: usize,
    },
    /// A comment that is kept only to have a line: it may be an `#if`.
    Remark,
    /// Text that puts the whole file in doubt, and why.
    Unclear(&'static str),
}

impl<'t> Assembly<'t> {
    /// The instruction set that a text states.
    pub fn stated_architecture(text: &str) -> Option<Architecture> {
        let statements = scan::statements(text, "#", false);
        let directives = statements.iter().filter(|statement| statement.kind == Kind::Directive);
        directives
            .filter_map(|found| Architecture::read(&text[found.span.clone()], found.span.start))
            .next_back()
    }

    /// Reads a text. An unknown instruction is an error in a fragment, and in a text with no sign
    /// of being assembly.
    pub fn read(
        machine: &Machine,
        source: &'t Source,
        surroundings: &Surroundings,
    ) -> Result<Self, Error> {
        // Compilers preprocess any assembly but a `.s` file.
        let is_preprocessed = !source.name.ends_with(".s");
        let mut assembly = Assembly {
            program: Program::default(),
            architecture: None,
            source,
            statements: scan::statements(&source.text, machine.comment(), is_preprocessed),
            files: FxHashMap::default(),
        };
        let faults = read::functions(&mut assembly, machine, surroundings);
        let steps = || assembly.program.functions.iter().flat_map(Function::steps);
        let is_other_text = steps().all(|step| step.instruction().is_none())
            && assembly.statements.iter().all(|statement| statement.kind != Kind::Directive);
        if assembly.is_fragment() || is_other_text {
            let mut errors = Error::default();
            faults.into_iter().for_each(|fault| errors.add(source, fault));
            errors.or(())?;
        }
        if let Some(architecture) = &assembly.architecture {
            architecture.check(machine).map_err(|fault| fault.in_source(source))?;
        }
        Ok(assembly)
    }

    /// Reads straight-line code, as [`Machine::parse`] does. Once changed, it is printed anew.
    pub fn read_straight(
        machine: &Machine,
        source: &'t Source,
        live_out: &Live,
    ) -> Result<Self, Error> {
        let code = machine.parse(source)?;
        let statements = scan::statements(&source.text, machine.comment(), false);
        if statements.iter().any(|statement| matches!(statement.kind, Kind::Off(_))) {
            return Self::read(machine, source, &Surroundings::unknown(live_out.clone()));
        }
        let statement =
            |line| Statement { kind: Kind::Instruction, span: 0..0, line, position: None };
        let statements = (1..=code.len()).map(statement).collect();
        let program = Program::straight(machine, code, live_out);
        Ok(Assembly {
            program,
            architecture: None,
            source,
            statements,
            files: FxHashMap::default(),
        })
    }

    /// Whether it has no label and no directive, and so is no whole program.
    pub fn is_fragment(&self) -> bool {
        self.statements
            .iter()
            .all(|statement| !matches!(statement.kind, Kind::Label | Kind::Directive))
    }

    /// The line of a statement, from 1.
    pub fn line(&self, origin: u64) -> usize {
        self.statements[origin as usize].line
    }

    /// The file and line that a statement was compiled from, where the text says.
    pub fn source_line(&self, origin: u64) -> Option<(&'t str, u64)> {
        let (file, line) = self.statements[origin as usize].position?;
        Some((self.files.get(&file)?, line))
    }

    fn text(&self, statement: &Statement) -> &'t str {
        &self.source.text[statement.span.clone()]
    }
}

/// A statement's first word, and the rest.
fn split(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(head, rest)| (head, rest.trim_start()))
}
