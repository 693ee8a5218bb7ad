//! How often each instruction of a program ran, as CSV. Other commands weight their work by it.

use std::collections::BTreeMap;

use synth_isa::{Error, Source};

use crate::Sheet;
use crate::profile::PROFILE_FORMAT;
use crate::sheet::csv_of;

const COLUMNS: [&str; 6] = ["address", "count", "function", "source", "object", "format"];

/// The instructions that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// In order of object and address.
    instructions: Vec<InstructionCount>,
}

/// One instruction that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct InstructionCount {
    /// The name of the shared library that it is in; empty for the program itself.
    pub object: String,
    /// As the ELF file numbers it.
    pub address: u64,
    /// How often it ran.
    pub count: u64,
    /// Its function's symbol, not demangled; empty where none covers it.
    pub function: String,
    /// `file:line`; empty without DWARF.
    pub source: String,
}

/// What ran of one function. Local functions of one name are taken together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionCount {
    /// The sum of its instructions' counts.
    pub executed: u64,
    /// How many of its instructions ran at all.
    pub instructions: u64,
}

impl Counts {
    /// Takes instructions in any order.
    pub fn new(mut instructions: Vec<InstructionCount>) -> Self {
        instructions.sort();
        Counts { instructions }
    }

    /// Reads what [`Counts::to_csv`] wrote.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let sheet = Sheet::read(source, &["address", "count", "function", "format"])?;
        let instructions = sheet.rows().map(|row| {
            row.check_format(PROFILE_FORMAT)?;
            if !row.cell("pattern").is_empty() {
                return Err(row.fault("this is one of a profile's findings, not of its counts"));
            }
            Ok(InstructionCount {
                object: row.cell("object").into(),
                address: row.number("address")?,
                count: row.number("count")?,
                function: row.cell("function").into(),
                source: row.cell("source").into(),
            })
        });
        instructions.collect::<Result<_, _>>().map(Self::new)
    }

    /// The file's contents.
    pub fn to_csv(&self) -> Vec<u8> {
        let rows = self.instructions.iter().cloned().map(|row| {
            let (address, count) = (format!("{:#x}", row.address), row.count.to_string());
            [address, count, row.function, row.source, row.object, PROFILE_FORMAT.to_string()]
        });
        csv_of(&COLUMNS, rows)
    }

    /// In order of object and address.
    pub fn instructions(&self) -> &[InstructionCount] {
        &self.instructions
    }

    /// How many instructions ran in all.
    pub fn executed(&self) -> u64 {
        self.instructions.iter().fold(0, |sum, row| sum.saturating_add(row.count))
    }

    /// How often the instruction at `address` of `object` ran. The program itself is `""`.
    pub fn at(&self, object: &str, address: u64) -> u64 {
        self.instructions
            .binary_search_by_key(&(object, address), |row| (&row.object, row.address))
            .map_or(0, |found| self.instructions[found].count)
    }

    /// By symbol, for every function that ran.
    pub fn functions(&self) -> BTreeMap<&str, FunctionCount> {
        let mut functions = BTreeMap::<&str, FunctionCount>::new();
        for row in self.instructions.iter().filter(|row| !row.function.is_empty()) {
            let function = functions.entry(&row.function).or_default();
            function.executed = function.executed.saturating_add(row.count);
            function.instructions += 1;
        }
        functions
    }
}
