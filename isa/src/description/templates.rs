//! `[[instruction]]` on a machine of named values.

use indexmap::IndexSet;

use super::entry::{Text, TomlEntry, TomlTable};
use super::family::{Member, members};
use super::opcodes::{MAX_FORMS, read_reach, tables};
use crate::machine::ssa::template::{Template, VARIABLES};
use crate::{Cost, Diagnostic, ErrorKind, Machine};

const KEYS: &[&str] = &[
    "syntax",
    "effect",
    "for",
    "when",
    "time",
    "size",
    "search",
    "name",
    "flags",
    "constants",
    "count",
    "boolean",
];
const MAX_FLAGS: usize = 4;

pub(super) fn read(machine: &mut Machine, roots: &[TomlTable<'_>]) {
    let (mut templates, mut effects) = (Vec::new(), Vec::new());
    for root in roots {
        for key in ["operands", "alias", "unmodelled", "convention"] {
            root.get(key)
                .inspect(|part| part.fail("a machine of named values has no such part", None));
        }
        for table in tables(root, "instruction", KEYS) {
            for member in members(&table, &machine.library.fuel).into_iter().flatten() {
                if templates.len() == MAX_FORMS {
                    let message = format!("a machine has at most {MAX_FORMS} instructions");
                    return table.entry.fail_as(ErrorKind::Limit, message);
                }
                if let Some((template, effect)) = read_template(machine, &table, &member) {
                    templates.push(template);
                    effects.push(effect);
                }
            }
        }
    }
    let last = roots.last().expect("a description").entry;
    if machine.library.fuel.is_spent() {
        return;
    } else if let Some(name) =
        VARIABLES.iter().find(|&&name| machine.library.params.contains_key(name))
    {
        return last
            .fail(format!("`{name}` stands for an instruction's width, not a parameter"), None);
    } else if roots.iter().all(|root| root.get("instruction").is_none()) {
        return last.fail("a machine needs an `[[instruction]]`", None);
    }
    machine.values.as_mut().expect("named values").templates = templates.into();
    // A fault beyond the effect is in a flag, which is reported at the effect too.
    let report = |effect: &Text<'_>, fault: Diagnostic| match fault.span.end <= effect.text.len() {
        true => effect.report(fault),
        false => effect.entry.fail(format!("in a flag: {}", fault.message), fault.help),
    };
    let mut faults =
        machine.offer(&[machine.word(), 1][..1 + usize::from(machine.word() > 1)], false);
    let unsearched = (0..effects.len())
        .filter(|&n| machine.values().is_some_and(|values| values.templates[n].reach == 0));
    for template in unsearched.collect::<Vec<_>>() {
        if !machine.library.fuel.is_spent() {
            faults.push((template, machine.try_template(template)));
        }
    }
    for (template, found) in faults {
        found.into_iter().for_each(|fault| report(&effects[template], fault));
    }
}

/// Reads a template, and gives the text of its effect too.
fn read_template<'a>(
    machine: &Machine,
    table: &TomlTable<'a>,
    member: &Member<'_>,
) -> Option<(Template, Text<'a>)> {
    let text = |entry: TomlEntry<'a>| member.fill(entry.text());
    let (syntax, effect) = (text(table.require("syntax")?)?, text(table.require("effect")?)?);
    let mut template = syntax.check(Template::parse(&syntax.text))?;
    template.effect = effect.text.to_string();
    template.reach = read_reach(machine, table, member)?;
    template.boolean = table.flag("boolean") == Some(true);
    if let Some(name) = table.get("name") {
        template.name = text(name)?.text.into();
    }
    if let Some(when) = table.get("when") {
        template.when = Some(member.fill(when.formula())?.expr()?);
    }
    // In the order of the file, which is the order in which they are printed.
    let mut flags = table.section("flags");
    flags.sort_by_key(|(name, _)| name.entry.span().start);
    for (name, condition) in flags {
        template.flags.push((name.text.into(), text(condition)?.text.into()));
    }
    if template.flags.len() > MAX_FLAGS {
        table.get("flags")?.fail(format!("an instruction has at most {MAX_FLAGS} flags"), None);
        return None;
    }
    let argument = |name: &Text<'_>| {
        let position = template.position(&name.text).filter(|&at| at > 0 || !template.has_result);
        position.or_else(|| {
            name.entry.fail(format!("`{}` is not an operand that is read", name.text), None);
            None
        })
    };
    let set = |entry: TomlEntry<'a>| {
        entry.words().iter().try_fold(0, |set, name| Some(set | 1 << argument(name)?))
    };
    let sets = table.get("constants").map_or(Vec::new(), TomlEntry::list);
    let constants = Vec::from_iter(sets.into_iter().map(set).collect::<Option<IndexSet<u8>>>()?);
    let count =
        table.get("count").map_or(Some(None), |entry| argument(&entry.text()?).map(Some))?;
    let cost = |key, least| member.cost(table, &machine.library, key, least, 1);
    let cost = Cost { time: cost("time", 0)?, size: cost("size", 1)?, memory: 0 };
    Some((Template { constants, count, cost, ..template }, effect))
}
