//! `[[instruction]]`, `[[alias]]` and `[unmodelled]`.

use super::entry::{Text, TomlEntry, TomlTable};
use super::family::{Member, members};
use super::operands::{OperandTypes, operand_type, read_operand};
use crate::expr::Expr;
use crate::machine::effect;
use crate::machine::encoding::Encoding;
use crate::machine::syntax::{Alias, Short, Syntax, SyntaxForm, Touches, Unmodelled, mnemonic};
use crate::{Cost, ErrorKind, Holds, Machine, Opcode, OpcodeId, OperandType};

/// The most instructions, and the most aliases.
pub(super) const MAX_FORMS: usize = 4096;
/// The printer tries every way to fill an alias's operands.
const MAX_PRINTED_OPERANDS: usize = 4;

pub(super) fn read(machine: &mut Machine, roots: &[TomlTable<'_>]) {
    let mut operands = OperandTypes::new();
    let (mut opcodes, mut aliases) = (Vec::new(), Vec::new());
    let mut complete = true;
    for root in roots {
        for (name, entry) in root.section("operands") {
            operands.insert(name.text.into(), read_operand(machine, entry));
        }
        for (what, entry) in root.section("unmodelled") {
            read_unmodelled(machine, &what.text, entry);
        }
        let keys =
            ["syntax", "effect", "for", "when", "time", "size", "memory", "search", "encoding"];
        for table in tables(root, "instruction", &keys) {
            let members = members(&table, &machine.library.fuel);
            complete &= members.is_some();
            for member in members.into_iter().flatten() {
                let read = read_opcode(machine, &operands, &table, &member);
                complete &= read.is_some();
                opcodes.extend(read.flatten().map(|read| (read, table.entry)));
                if opcodes.len() > MAX_FORMS {
                    return table.entry.fail_as(
                        ErrorKind::Limit,
                        format!("a machine has at most {MAX_FORMS} instructions"),
                    );
                }
            }
        }
        for table in
            tables(root, "alias", &["syntax", "means", "for", "when", "if", "print", "encoding"])
        {
            for member in members(&table, &machine.library.fuel).into_iter().flatten() {
                aliases.extend(read_alias(machine, &operands, &table, &member));
            }
        }
    }
    if machine.library.fuel.is_spent() {
        return;
    }
    opcodes.sort_by_key(|((opcode, _), _)| opcode.obstacle().is_some());
    for ((opcode, encoding), table) in opcodes {
        complete &= add_opcode(machine, opcode, encoding, table);
    }
    if complete && machine.straight == 0 {
        roots.last().inspect(|root| root.entry.fail("a machine needs an `[[instruction]]`", None));
    }
    // Opcodes come first, but one that is never searched only catches what no alias does.
    for forms in machine.grammar.forms.values_mut() {
        forms.sort_by_key(|form| match form {
            SyntaxForm::Opcode(id) if machine.opcodes[id.index()].searched => 0,
            SyntaxForm::Alias(_) => 1,
            SyntaxForm::Opcode(_) => 2,
        });
    }
    machine.grammar.shorts = vec![Vec::new(); machine.opcodes.len()];
    for (index, (means, encoding)) in aliases.into_iter().enumerate().filter(|_| complete) {
        if machine.library.fuel.is_spent() {
            return;
        }
        let Some(encoding) = encoding else {
            means.check(machine.try_alias(&machine.grammar.aliases[index]));
            continue;
        };
        if let Some(short) = means.check(Short::new(machine, index, encoding.size())) {
            let shorts = &mut machine.grammar.shorts[short.sample.opcode.index()];
            shorts.push(short);
            shorts.sort_by_key(|short| short.size);
            machine.grammar.encodings.push((SyntaxForm::Alias(index), encoding));
        }
    }
}

/// A list of mnemonics, or a table that also says what they touch.
fn read_unmodelled(machine: &mut Machine, what: &str, entry: TomlEntry<'_>) {
    let lists = [
        ("anything", Touches::Anything),
        ("operands", Touches::Operands),
        ("reserve", Touches::Reserve),
        ("release", Touches::Release),
        ("resume", Touches::Resume),
    ];
    let keys: Vec<&str> = lists.iter().map(|&(key, _)| key).chain(["with"]).collect();
    let table = entry.is_table().then(|| entry.table(&keys)).flatten();
    let with = table.as_ref().and_then(|table| Some(table.get("with")?.text()?.text.to_string()));
    for (key, touches) in lists {
        let mnemonics = match &table {
            Some(table) => table.words(key),
            None if touches == Touches::Anything => entry.words(),
            None => Vec::new(),
        };
        machine.grammar.unmodelled.extend(mnemonics.iter().map(|mnemonic| Unmodelled {
            pattern: mnemonic.text.to_ascii_lowercase(),
            what: what.into(),
            touches,
            with: with.clone(),
        }));
    }
}

pub(super) fn tables<'a>(root: &TomlTable<'a>, key: &str, known: &[&str]) -> Vec<TomlTable<'a>> {
    let entries = match root.get(key) {
        Some(single) if single.is_table() => {
            single.fail(format!("write `[[{key}]]`, with two brackets"), None);
            vec![single]
        }
        list => list.map_or(Vec::new(), TomlEntry::list),
    };
    entries.into_iter().filter_map(|entry| entry.table(known)).collect()
}

/// The member's syntax: `Some(None)` if its `when` leaves it out, and `None` after an error.
fn read_syntax(
    machine: &mut Machine,
    operands: &OperandTypes,
    table: &TomlTable<'_>,
    member: &Member<'_>,
) -> Option<Option<Syntax>> {
    let pattern = member.fill(table.require("syntax")?.text())?;
    if let Some(when) = table.get("when") {
        let when = member.fill(when.formula())?;
        if when.check(machine.library.number(&when.expr()?))? == 0 {
            let name =
                pattern.text[mnemonic(&pattern.text, 0..pattern.text.len())].to_ascii_lowercase();
            machine.grammar.disabled.entry(name).or_insert(when.text.into());
            return Some(None);
        }
    }
    if pattern.text.contains(&machine.grammar.comment) {
        let message = format!("`{}` starts a comment", machine.grammar.comment);
        pattern
            .entry
            .fail(message, "choose another mark at the top, as in `comment = \"//\"`".to_owned());
    }
    let syntax =
        Syntax::parse(&pattern.text, |name, span| operand_type(machine, operands, name, span));
    let mut syntax = pattern.check(syntax)?;
    let range = |name: &String| operands.get(name)?.as_ref()?.1.clone();
    syntax.ranges =
        (0..).zip(&syntax.names).filter_map(|(at, name)| Some((at, range(name)?))).collect();
    Some(Some(syntax))
}

/// `Some(None)` if there is none, and `None` after an error.
fn read_encoding(
    machine: &Machine,
    syntax: &Syntax,
    table: &TomlTable<'_>,
    member: &Member<'_>,
) -> Option<Option<Encoding>> {
    let Some(entry) = table.get("encoding") else { return Some(None) };
    let text = member.fill(entry.text())?;
    text.check(Encoding::parse(machine, syntax, &text.text)).map(Some)
}

fn read_opcode(
    machine: &mut Machine,
    operands: &OperandTypes,
    table: &TomlTable<'_>,
    member: &Member<'_>,
) -> Option<Option<(Opcode, Option<Encoding>)>> {
    let Some(syntax) = read_syntax(machine, operands, table, member)? else { return Some(None) };
    if !syntax.ranges.is_empty() {
        table.get("syntax")?.fail("only an alias may take just some registers of a file", None);
    }
    let encoding = read_encoding(machine, &syntax, table, member);
    let bytes = encoding.iter().flatten().next().map_or(4, Encoding::size);
    let effect = member.fill(table.require("effect").and_then(TomlEntry::text));
    let effect = effect.and_then(|text| {
        let lowered = effect::lower(machine, &syntax, &text.text);
        lowered.map_err(|faults| faults.into_iter().for_each(|fault| text.report(fault))).ok()
    });
    let cost = |key, least, default| member.cost(table, &machine.library, key, least, default);
    let accesses = effect.as_ref().map_or(0, |effect| effect.accesses.len() as u32);
    let (time, size, memory) =
        (cost("time", 0, 1), cost("size", 1, bytes), cost("memory", 0, accesses));
    let cost = Cost { time: time?, size: size?, memory: memory? };
    let reach = read_reach(machine, table, member)?;
    let when = table.get("when").and_then(|when| member.fill(when.formula())?.expr());
    let enabled_by = when.iter().flat_map(Expr::names).map(|(name, _)| name.into()).collect();
    let mut opcode =
        Opcode { syntax, effect: effect?, cost, searched: reach > 0, reach, enabled_by };
    opcode.searched &= opcode.obstacle().is_none();
    Some(Some((opcode, encoding?)))
}

/// The longest sequence that is enumerated with it: 0 for `search = false`, no limit for true.
pub(super) fn read_reach(
    machine: &Machine,
    table: &TomlTable<'_>,
    member: &Member<'_>,
) -> Option<u8> {
    match table.get("search") {
        Some(entry) if entry.is_integer() || entry.is_text() => {
            member.fill(entry.formula())?.number(&machine.library, 1..=u8::MAX)
        }
        Some(entry) if !entry.flag()? => Some(0),
        _ => Some(u8::MAX),
    }
}

fn add_opcode(
    machine: &mut Machine,
    opcode: Opcode,
    encoding: Option<Encoding>,
    table: TomlEntry<'_>,
) -> bool {
    let key = opcode.mnemonic().to_ascii_lowercase();
    let forms = machine.grammar.forms.get(&key).map_or(&[][..], Vec::as_slice);
    let is_twin = |&form: &SyntaxForm| {
        matches!(form, SyntaxForm::Opcode(_)) && machine.syntax(form).same_shape(&opcode.syntax)
    };
    if forms.iter().any(is_twin) {
        let message = format!("`{}` is defined twice", opcode.pattern());
        table.peek("syntax").unwrap_or(table).fail(message, None);
        return false;
    }
    let form = SyntaxForm::Opcode(OpcodeId(machine.opcodes.len() as u16));
    machine.grammar.forms.entry(key).or_default().push(form);
    machine.grammar.encodings.extend(encoding.map(|encoding| (form, encoding)));
    machine.is_partial |= opcode.effect.partial.is_some();
    machine.has_variables |= opcode
        .operands()
        .iter()
        .any(|kind| matches!(kind, OperandType::Immediate(imm) if imm.variable));
    if opcode.effect.partial.as_ref().is_some_and(|partial| partial.makes_poison()) {
        let writable = machine.registers.iter_mut().filter(|register| !register.zero);
        writable.for_each(|register| register.holds = Holds::WordOrPoison);
    }
    machine.straight += u16::from(opcode.obstacle().is_none());
    machine.opcodes.push(opcode);
    true
}

/// Adds an alias, and gives the text of what it means and its encoding.
fn read_alias<'a>(
    machine: &mut Machine,
    operands: &OperandTypes,
    table: &TomlTable<'a>,
    member: &Member<'_>,
) -> Option<(Text<'a>, Option<Encoding>)> {
    let syntax = read_syntax(machine, operands, table, member)??;
    let means = member.fill(table.require("means")?.text())?;
    let encoding = read_encoding(machine, &syntax, table, member)?;
    let key = syntax.mnemonic.to_ascii_lowercase();
    let printed = table.flag("print") == Some(true);
    if printed && syntax.operands.len() > MAX_PRINTED_OPERANDS {
        table
            .get("print")?
            .fail(format!("a printed alias has at most {MAX_PRINTED_OPERANDS} operands"), None);
    }
    if machine.grammar.aliases.len() == MAX_FORMS {
        table.entry.fail_as(ErrorKind::Limit, format!("a machine has at most {MAX_FORMS} aliases"));
        return None;
    }
    let mut alias = means.check(Alias::new(machine, syntax, &means.text, printed))?;
    if let Some(condition) = table.get("if") {
        let condition = member.fill(condition.text())?;
        condition.check(alias.restrict(machine, &condition.expr()?))?;
    }
    let grammar = &mut machine.grammar;
    grammar.forms.entry(key).or_default().push(SyntaxForm::Alias(grammar.aliases.len()));
    grammar.aliases.push(alias);
    Some((means, encoding))
}
