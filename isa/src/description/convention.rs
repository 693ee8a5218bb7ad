//! `[convention]`: what calls and returns keep.

use super::entry::TomlTable;
use crate::{Convention, Machine, Reg};

pub(super) fn read(machine: &mut Machine, roots: &[TomlTable<'_>]) {
    let keys = ["link", "arguments", "results", "saved", "stack", "frame"];
    let tables = roots.iter().filter_map(|root| root.get("convention")?.table(&keys));
    for table in tables {
        let registers = |key| -> Vec<Reg> {
            let named = table.words(key).into_iter().filter_map(|name| {
                machine.register(&name.text).or_else(|| {
                    let help = machine.suggest_register(&name.text);
                    name.entry.fail(format!("`{}` is not a register", name.text), help);
                    None
                })
            });
            named.collect()
        };
        let one = |key| match registers(key)[..] {
            [] => None,
            [register] => Some(register),
            _ => {
                table.get(key)?.fail("expected one register", None);
                None
            }
        };
        machine.convention = Some(Convention {
            link: one("link"),
            stack: one("stack"),
            frame: one("frame"),
            arguments: registers("arguments"),
            results: registers("results"),
            saved: registers("saved"),
        });
    }
}
