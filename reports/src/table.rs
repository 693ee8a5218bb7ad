//! Rule tables as CSV: one rule a row, with the format and the machine as columns.

use std::fmt;

use synth_isa::{Cost, Error, Machine, Metric, Rule, RuleText, Source};

use crate::sheet::csv_of;
use crate::{Row, Sheet};

/// The version of the format that this release writes. Version 1 had no `unused`, and no rule with context.
const TABLE_FORMAT: u64 = 2;

const COLUMNS: [&str; 28] = [
    "id",
    "pattern",
    "replacement",
    "condition",
    "dead",
    "unused",
    "technique",
    "kind",
    "generality",
    "time_before",
    "time_after",
    "size_before",
    "size_after",
    "memory_before",
    "memory_after",
    "widths",
    "refuted_widths",
    "undecided_widths",
    "occurrences",
    "example_pattern",
    "example_replacement",
    "format",
    "machine",
    "params",
    "cost",
    "options",
    "status",
    "checksum",
];

/// What a rule gains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Its replacement costs less.
    Cheaper,
    /// Its replacement costs less in the places where it gets a short form.
    Shorter,
    /// Nothing of its own. It is applied where that lets another rule gain.
    Canonical,
    /// Nothing, so it is never applied.
    Equal,
}

impl Kind {
    /// As a table writes it.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Cheaper => "cheaper",
            Kind::Shorter => "shorter",
            Kind::Canonical => "canonical",
            Kind::Equal => "equal",
        }
    }
}

/// The kind of improvement that a rule makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Technique {
    /// The pattern computes nothing that was not there.
    NullSequence,
    /// Constants are combined, or the pattern has nothing else.
    ConstantFolding,
    /// An identity of the operators.
    AlgebraicLaw,
    /// The costliest instruction goes away.
    StrengthReduction,
    /// One compound instruction does it all.
    SpecialInstruction,
    /// It loads or stores.
    Memory,
    /// It pushes or pops.
    Stack,
    /// It relies on what is known of its inputs, or on bits of its result being unused.
    KnownBits,
    /// One instruction is spelled as another.
    CanonicalForm,
}

impl fmt::Display for Technique {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Technique::NullSequence => "null sequence",
            Technique::ConstantFolding => "constant folding",
            Technique::AlgebraicLaw => "algebraic law",
            Technique::StrengthReduction => "strength reduction",
            Technique::SpecialInstruction => "special instruction",
            Technique::Memory => "memory",
            Technique::Stack => "stack",
            Technique::KnownBits => "known or unused bits",
            Technique::CanonicalForm => "canonical form",
        })
    }
}

/// A name that depends only on the rule's text.
fn id(rule: &RuleText) -> String {
    let text = [&rule.pattern, &rule.replacement, &rule.condition, &rule.dead]
        .map(String::as_str)
        .join("\n");
    format!("r{}", &blake3::hash(text.as_bytes()).to_hex()[..12])
}

/// What a table was learned for and with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The machine's name.
    pub machine: String,
    /// Its parameters, as `NAME=VALUE` with spaces between.
    pub params: String,
    /// The cost that the rules lower.
    pub metric: Metric,
    /// The other options of the run.
    pub options: String,
    /// Whether the run got to its end.
    pub is_complete: bool,
}

impl Origin {
    /// The origin of a complete run on `machine`.
    pub fn new(machine: &Machine, metric: Metric, options: String) -> Self {
        let params: Vec<String> =
            machine.params().map(|(name, value)| format!("{name}={value}")).collect();
        Origin {
            machine: machine.name().into(),
            params: params.join(" "),
            metric,
            options,
            is_complete: true,
        }
    }

    /// Whether it names the machine of `current`. That may have gained parameters since, which are 0.
    pub fn is_machine_of(&self, current: &Origin) -> bool {
        let set = |origin: &Origin| -> Vec<String> {
            origin
                .params
                .split(' ')
                .filter(|param| !param.ends_with("=0"))
                .map(String::from)
                .collect()
        };
        self.machine == current.machine && set(self) == set(current)
    }
}

/// A rule to write, with what is known of it.
#[derive(Clone, Copy, Debug)]
pub struct NewRow<'a> {
    /// The rule.
    pub rule: &'a Rule,
    /// An instance of it.
    pub example: &'a Rule,
    /// What kind it is.
    pub technique: Technique,
    /// What it gains.
    pub kind: Kind,
    /// In how many of a million places of random code it applies.
    pub generality: f64,
    /// The widths at which it is proved, refuted and undecided.
    pub widths: [&'a [u32]; 3],
    /// In how many places of a corpus it applies.
    pub occurrences: Option<u64>,
}

/// The bytes of a table.
pub fn write_table<'a>(
    machine: &Machine,
    origin: &Origin,
    rows: impl IntoIterator<Item = NewRow<'a>>,
) -> Vec<u8> {
    let row = |NewRow { rule, example, technique, kind, generality, widths, occurrences }| {
        let text = RuleText::new(machine, rule);
        let [before, after] = [&rule.pattern, &rule.replacement].map(|code| machine.cost(code));
        let [dead, unused] = text.dead_and_unused();
        let listed = |widths: &[u32]| Vec::from_iter(widths.iter().map(u32::to_string)).join(" ");
        let cells: [&dyn ToString; 28] = [
            &id(&text),
            &text.pattern,
            &text.replacement,
            &text.condition,
            &dead,
            &unused,
            &technique,
            &kind.name(),
            &generality,
            &before.time,
            &after.time,
            &before.size,
            &after.size,
            &before.memory,
            &after.memory,
            &listed(widths[0]),
            &listed(widths[1]),
            &listed(widths[2]),
            &occurrences.map_or(String::new(), |count| count.to_string()),
            &machine.print_all(&example.pattern),
            &machine.print_all(&example.replacement),
            &TABLE_FORMAT,
            &origin.machine,
            &origin.params,
            &origin.metric,
            &origin.options,
            &if origin.is_complete { "complete" } else { "incomplete" },
            &"",
        ];
        cells.map(ToString::to_string)
    };
    let mut rows = rows.into_iter().peekable();
    let has_rows = rows.peek().is_some();
    let mut bytes = csv_of(&COLUMNS, rows.map(row));
    if has_rows {
        bytes.pop();
        bytes.extend(last_cell(&bytes).into_bytes());
    }
    bytes
}

/// The end of a table: the checksum of all that comes `before` it.
fn last_cell(before: &[u8]) -> String {
    format!("c{}\n", &blake3::hash(before).to_hex()[..16])
}

/// Whether `bytes` are just what [`write_table`] gave, so that to replace them loses nobody's edit.
pub fn is_unedited(bytes: &[u8]) -> bool {
    let (before, last) =
        bytes.split_at(bytes.iter().rposition(|&byte| byte == b',').map_or(0, |at| at + 1));
    last == last_cell(before).as_bytes() || bytes == csv_of(&COLUMNS, std::iter::empty())
}

fn cost_cells(before: Cost, after: Cost) -> [u32; 6] {
    [before.time, after.time, before.size, after.size, before.memory, after.memory]
}

/// A table that was read. Its rules are claims until they are proved.
#[derive(Debug)]
pub struct Table(Sheet);

/// One rule of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct TableRow<'a>(pub Row<'a>);

impl Table {
    /// Reads the cells. Only `pattern` and `replacement` are needed, so a table can be typed.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let sheet = Sheet::read(source, &["pattern", "replacement"])?;
        // Without one of these, a rule would say something else than was meant.
        if let Some(slip) = sheet.mistyped(&["condition", "dead", "unused"]).pop() {
            return Err(Error::new(slip));
        }
        // A row that is out of shape fails alone, when its rule is read.
        let has_format =
            |row: &Row<'_>| row.check_shape().is_ok() && !row.cell("format").is_empty();
        sheet.rows().filter(has_format).try_for_each(|row| row.check_format(TABLE_FORMAT))?;
        Ok(Table(sheet))
    }

    /// Its rows.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = TableRow<'_>> {
        self.0.rows().map(TableRow)
    }

    /// The row at `position` among them.
    pub fn row(&self, position: usize) -> TableRow<'_> {
        TableRow(self.0.row(position))
    }
}

impl TableRow<'_> {
    /// The id, or else the place.
    pub fn name(self) -> String {
        Some(self.0.cell("id"))
            .filter(|id| !id.is_empty())
            .map_or_else(|| self.0.place(), String::from)
    }

    /// The cells of the rule.
    pub fn text(self) -> RuleText {
        let [pattern, replacement, condition] =
            ["pattern", "replacement", "condition"].map(|column| self.0.cell(column).into());
        let [dead, unused] = ["dead", "unused"].map(|column| self.0.cell(column));
        let dead =
            RuleText::joined(dead, if unused.eq_ignore_ascii_case("none") { "" } else { unused });
        RuleText { pattern, replacement, condition, dead }
    }

    /// The rule, read for `machine`.
    pub fn rule(self, machine: &Machine) -> Result<Rule, Error> {
        self.0.check_shape()?;
        self.text().parse(machine).map_err(|error| self.0.locate(&error))
    }

    /// What it was learned for and with.
    pub fn origin(self) -> Result<Origin, Error> {
        let metric = Some(self.0.cell("cost"))
            .filter(|cost| !cost.is_empty())
            .map_or(Ok(Metric::default()), str::parse);
        let [machine, params, options] =
            ["machine", "params", "options"].map(|column| self.0.cell(column).into());
        Ok(Origin {
            machine,
            params,
            options,
            is_complete: !self.0.cell("status").eq_ignore_ascii_case("incomplete"),
            metric: metric.map_err(|cause| self.0.fault(format!("cost: {cause}")))?,
        })
    }

    /// What it is said to gain.
    pub fn kind(self) -> Kind {
        let is_named = |kind: &Kind| self.0.cell("kind").eq_ignore_ascii_case(kind.name());
        [Kind::Shorter, Kind::Canonical, Kind::Equal]
            .into_iter()
            .find(is_named)
            .unwrap_or(Kind::Cheaper)
    }

    /// The widths at which it is said to hold.
    pub fn widths(self) -> Result<Vec<u32>, Error> {
        let widths = self.0.cell("widths").split([' ', ',']).filter(|width| !width.is_empty());
        widths
            .map(|width| {
                width
                    .trim_end_matches(".0")
                    .parse()
                    .map_err(|_| self.0.fault(format!("widths: `{width}` is not a number")))
            })
            .collect()
    }

    /// The first cost column that is filled in and does not say what `rule` costs.
    pub fn wrong_cost(self, machine: &Machine, rule: &Rule) -> Option<&'static str> {
        let costs = cost_cells(machine.cost(&rule.pattern), machine.cost(&rule.replacement));
        let columns = COLUMNS
            .into_iter()
            .filter(|column| column.ends_with("_before") || column.ends_with("_after"));
        let is_wrong = |&(column, cost): &(&str, u32)| {
            !self.0.cell(column).is_empty() && self.0.cell(column).parse() != Ok(f64::from(cost))
        };
        columns.zip(costs).find(is_wrong).map(|(column, _)| column)
    }
}
