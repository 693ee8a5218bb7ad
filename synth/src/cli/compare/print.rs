//! A comparison as text and as JSON.

use std::io::{self, Write};

use indexmap::IndexSet;
use indicatif::HumanCount;
use serde_json::{Value, json};
use synth::compare::{Comparison, OwnRule, Proposal, Saving, Savings, Side};
use synth_isa::{Machine, OpcodeId};

use super::Args;

pub(super) fn write(
    args: &Args,
    sides: &[Side; 2],
    found: &Comparison,
    out: &mut impl Write,
) -> io::Result<()> {
    let [base, other] = sides;
    if args.other.is_some() {
        let [adds, lacks] = [other, base].map(|side| {
            Some(mnemonics(side).join(" "))
                .filter(|text| !text.is_empty())
                .unwrap_or("nothing".into())
        });
        writeln!(
            out,
            "Against {}, {} adds {adds}, and lacks {lacks}.",
            base.machine.name(),
            other.machine.name()
        )?;
    }
    if let Some([lost, gained]) = &found.rules {
        for (verb, rules) in [("gained", gained), ("lost", lost)] {
            let shared = rules.iter().filter(|rule| rule.is_of_shared_code).count();
            let [all, shared] = [rules.len(), shared].map(|count| HumanCount(count as u64));
            writeln!(
                out,
                "\nRules {verb}: {all}, of which {shared} improve code that both machines have"
            )?;
            rules
                .iter()
                .take(args.top.count())
                .try_for_each(|rule| writeln!(out, "  {}", rule.text))?;
        }
    }
    if let Some(savings) = &found.savings {
        writeln!(
            out,
            "\nSaved in {} instructions, beyond what {} can save:",
            HumanCount(found.size),
            base.machine.name()
        )?;
        write_savings(other, savings, args.profile.path.is_some(), out)?;
    }
    if let Some(proposals) = &found.proposals {
        let (name, count) = (other.machine.name(), proposals.len());
        let gap = if args.other.is_some() { "\n" } else { "" };
        writeln!(
            out,
            "{gap}# Instructions to add to {name}: {count}, by the {} that each would save",
            args.cost.metric
        )?;
        for proposal in proposals {
            writeln!(
                out,
                "\n{}{}",
                remarks(&other.machine, proposal, args.profile.path.is_some()),
                proposal.to_toml().trim_end()
            )?;
        }
    }
    Ok(())
}

fn mnemonics(Side { machine, unique, .. }: &Side) -> Vec<&str> {
    IndexSet::<_>::from_iter(unique.iter().map(|&id| machine[id].mnemonic())).into_iter().collect()
}

/// Every added opcode, used or not, the most saving first.
fn ranked<'a>(side: &'a Side, savings: &Savings) -> Vec<(&'a str, Saving)> {
    let row = |id: OpcodeId| {
        let opcode = &side.machine[id];
        let forms =
            side.machine.opcodes().filter(|&id| side.machine[id].mnemonic() == opcode.mnemonic());
        let name = if forms.count() > 1 { opcode.pattern() } else { opcode.mnemonic() };
        (name, savings.by_opcode.get(&id).copied().unwrap_or_default())
    };
    let mut rows: Vec<_> = side.unique.iter().copied().map(row).collect();
    rows.sort_by(|(_, a), (_, b)| {
        b.executed.total_cmp(&a.executed).then(b.instructions.total_cmp(&a.instructions))
    });
    rows
}

fn write_savings(
    side: &Side,
    savings: &Savings,
    has_profile: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let number = |value: f64| {
        let value = value.round();
        format!("{}{}", if value < 0.0 { "-" } else { "" }, HumanCount(value.abs() as u64))
    };
    let mut rows = ranked(side, savings);
    rows.extend([("(knock-on)", savings.knock_on), ("(all)", savings.total())]);
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let cells =
        rows.into_iter().map(|(name, Saving { places, instructions, bytes, time, executed })| {
            (name, [places, instructions, bytes, time, executed].map(number))
        });
    let header = ("", ["places", "instructions", "bytes", "time", "executed"].map(String::from));
    for (name, cells) in std::iter::once(header).chain(cells) {
        let shown = cells.iter().take(if has_profile { 5 } else { 4 });
        writeln!(
            out,
            "  {name:width$}{}",
            shown.map(|cell| format!("{cell:>14}")).collect::<String>()
        )?;
    }
    Ok(())
}

fn remarks(machine: &Machine, proposal: &Proposal, has_profile: bool) -> String {
    let Proposal { window, tally, saving, is_optimal, .. } = proposal;
    let runs = if has_profile {
        format!(", run {} times", HumanCount(tally.weight))
    } else {
        String::new()
    };
    let doubt = if *is_optimal { "" } else { "# The search for cheaper code was cut short.\n" };
    format!(
        "# Saves {} at {} places{runs}, such as {}\n# {}\n{doubt}",
        HumanCount(*saving),
        HumanCount(tally.count),
        tally.example.replace(char::is_control, " "),
        machine.print_all(&window.code)
    )
}

pub(super) fn to_json(args: &Args, sides: &[Side; 2], found: &Comparison) -> Value {
    let ([base, other], has_profile) = (sides, args.profile.path.is_some());
    let rules = |side: usize| {
        let rule = |entry: &OwnRule| {
            let mut rule = json!(entry.text);
            rule["shared_pattern"] = entry.is_of_shared_code.into();
            rule["needs"] =
                entry.needs.iter().map(|&id| sides[side].machine[id].mnemonic()).collect();
            rule
        };
        found.rules.as_ref().map(|all| all[side].iter().map(rule).collect::<Value>())
    };
    let saving = |saved: Saving| {
        let mut saving = json!(saved);
        saving["executed"] = has_profile.then_some(saved.executed).into();
        saving
    };
    let savings = found.savings.as_ref().map(|all| {
        let each = ranked(other, all).into_iter().map(|(name, all)| (name, saving(all)));
        json!({"instructions": each.collect::<Value>(), "knock_on": saving(all.knock_on), "total": saving(all.total())})
    });
    let proposal = |item: &Proposal| {
        json!({
            "mnemonic": item.mnemonic, "effect": item.effect, "window": other.machine.print_all(&item.window.code),
            "places": item.tally.count, "executed": has_profile.then_some(item.tally.weight), "saving": item.saving,
            "example": item.tally.example, "optimal": item.is_optimal, "toml": item.to_toml(),
        })
    };
    json!({
        "base": base.machine.name(), "other": other.machine.name(), "cost": args.cost.metric.to_string(),
        "added": mnemonics(other), "removed": mnemonics(base), "rules_gained": rules(1), "rules_lost": rules(0),
        "corpus_instructions": found.size, "savings": savings,
        "proposals": found.proposals.as_ref().map(|item| item.iter().map(proposal).collect::<Value>()),
    })
}
