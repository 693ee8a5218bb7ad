//! Which tables a run may replace or remove though `-o` does not name them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use synth_isa::Source;
use synth_reports::{Origin, Table, is_unedited};

/// How many rules the table at `path` has. Fails unless a run like `origin` left it just so.
pub fn replaceable(path: &Path, origin: &Origin) -> Result<usize> {
    let name = path.display();
    let table = Source::open(path).and_then(|source| Table::read(&source)).ok();
    let is_alike =
        |table: &Table| table.rows().all(|row| row.origin().is_ok_and(|found| found == *origin));
    let rules = table.filter(is_alike).map(|table| table.rows().len());
    let rules = rules.with_context(|| format!("{name} was not made with these options"))?;
    ensure!(
        is_unedited(&std::fs::read(path)?),
        "{name} was edited, or has no checksum to show that it was not"
    );
    Ok(rules)
}
