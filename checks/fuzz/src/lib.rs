//! What each fuzz target does with an input: read it as the commands do, and use what was read.
//!
//! An input may be refused. It may not panic, hang or overflow the stack, and what is printed or
//! written must read back the same. `cargo test` runs this file too, over `inputs/`.

use std::sync::LazyLock;

use synth_corpus::ir::{Body, Pair, functions};
use synth_corpus::{Assembly, Symbols};
use synth_isa::description::Description;
use synth_isa::{Claim, Error, Machine, Source};
use synth_program::{AbstractState, BitLiveness, Branches, Program, Surroundings};
use synth_reports::{Counts, Entry, Findings, Format, Page, Profile, Table};

/// The line between the parts of one input.
const BREAK: &str = "\n---\n";

static MACHINES: LazyLock<[Machine; 5]> = LazyLock::new(|| {
    ["rv64gc_zba_zbb_zbs_zicond", "rv32im", "risc", "stack", "llvm"]
        .map(|name| Machine::load(name).expect("bundled"))
});

/// A description, then perhaps a claim about its code; or a file of patterns.
pub fn description(bytes: &[u8]) {
    on_text(bytes, |source| {
        let (text, claim) = source.text.split_once(BREAK).unwrap_or((&source.text, ""));
        if text.contains("[[pattern]]") {
            return machine("").patterns(source).map(drop);
        }
        let description = Description::from_source(Source::new("input", text))?;
        let machine = description.build(&[])?;
        for bytes in bytes.windows(8).take(8) {
            machine.decode(bytes).inspect(|decoded| drop(machine.print(&decoded.instruction)));
        }
        read_claim(&machine, claim)
    });
}

/// A machine's name, then BEFORE, AFTER, what is live, and an assumption.
pub fn code(bytes: &[u8]) {
    on_text(bytes, |source| {
        let (name, claim) = source.text.split_once(BREAK).unwrap_or(("", &source.text));
        read_claim(machine(name), claim)
    });
}

/// A rule table, findings, counts or a profile.
pub fn csv(bytes: &[u8]) {
    on_text(bytes, |source| {
        if let Ok(counts) = Counts::read(source) {
            assert_eq!(Counts::read(&written(counts.to_csv())).expect("counts"), counts);
        }
        if let Ok(profile) = Profile::read(source) {
            assert_eq!(Profile::read(&written(profile.to_csv())).expect("a profile"), profile);
            Page::of_profile(&profile).to_html();
        }
        if let Ok(findings) = Findings::read(source) {
            Findings::read(&written(findings.to_csv())).expect("findings");
            Page::of_findings(&findings, machine(""), |_| None).to_html();
        }
        let table = Table::read(source)?;
        for row in table.rows().take(2) {
            let [pattern, replacement] = row.text().code();
            let machine = machine(&row.origin()?.machine).fitted(&[&pattern, &replacement])?;
            let entries = [Entry { row, rule: row.rule(&machine)?, flows: None }];
            row.wrong_cost(&machine, &entries[0].rule);
            Page::of_rules(&machine, &entries, &[])?;
            for format in [Format::Json, Format::Smtlib, Format::Llvm] {
                drop(format.export(&machine, &entries, |_| true));
            }
        }
        Ok(())
    });
}

/// An assembly file, or objdump's listing.
pub fn assembly(bytes: &[u8]) {
    on_text(bytes, |source| {
        let machine = machine(source.text.lines().next().unwrap_or("").trim_matches(['#', ' ']));
        if machine.values().is_some() {
            return Ok(());
        } else if synth_corpus::binary::is_listing(&source.text) {
            synth_corpus::binary::read_listing(machine, source)?
                .iter()
                .for_each(|program| analyse(machine, program));
            return Ok(());
        }
        let assembly = Assembly::read(machine, source, &Surroundings::conventional(machine))?;
        analyse(machine, &assembly.program);
        let mut functions = assembly.program.functions.clone();
        assert_eq!(assembly.rewritten(machine, &functions), source.text);
        for block in functions.iter_mut().flat_map(|function| function.blocks.node_weights_mut()) {
            block.steps.retain(|step| step.free().is_none() || step.origin % 2 == 0);
        }
        assembly.rewritten(machine, &functions);
        Ok(())
    });
}

/// A file of LLVM IR, as `optimize` and as `check` read it.
pub fn ir(bytes: &[u8]) {
    on_text(bytes, |source| {
        let (machine, ambiguous) = (machine("llvm"), Body::ambiguous_names(&source.text));
        for function in functions(source)? {
            let mut body = Body::new(
                machine,
                &source.text,
                &function,
                &ambiguous,
                &Body::switched_off(&source.text),
            );
            for region in body.regions() {
                let last = region.code.text.lines().next_back().expect("a region has a value");
                let real = |name: &str| region.names.get(name).map_or(name, |real| real).into();
                body.replace(&[synth_corpus::ir::with_names(last, real)], &[]);
            }
            body.propagate_copies();
            body.edits();
        }
        for pair in Pair::within(source)? {
            let (machine, claim) = pair.claim(machine, &[])?;
            claim.obligation(&machine)?;
        }
        Ok(())
    });
}

/// An ELF file or an archive. It is never run.
pub fn object(bytes: &[u8]) {
    let symbols = Symbols::new(bytes);
    for machine in &MACHINES[..2] {
        for program in synth_corpus::binary::read_object(
            machine,
            "input",
            bytes,
            &Surroundings::conventional(machine),
        )
        .unwrap_or_default()
        {
            analyse(machine, &program);
            for step in program.functions.iter().filter_map(|function| function.steps().next()) {
                let at = step.origin;
                drop((symbols.code(at), symbols.demangled(at), symbols.source(at)));
            }
        }
    }
    #[cfg(target_os = "linux")]
    drop(synth_emulator::Object { path: "input".into(), bytes: bytes.into() }.machine());
}

fn on_text(bytes: &[u8], run: impl FnOnce(&Source) -> Result<(), Error>) {
    if let Err(error) = Source::read("input".into(), bytes).and_then(|source| run(&source)) {
        assert!(error.to_string().starts_with("error: "), "{error}");
    }
}

/// The one of that name, or else the largest.
fn machine(name: &str) -> &'static Machine {
    MACHINES.iter().find(|known| known.name() == name).unwrap_or(&MACHINES[0])
}

fn written(bytes: Vec<u8>) -> Source {
    Source::new("written", String::from_utf8(bytes).expect("text"))
}

fn read_claim(machine: &Machine, text: &str) -> Result<(), Error> {
    let is_bundled = MACHINES.iter().any(|known| std::ptr::eq(known, machine));
    let mut parts = text.split(BREAK).map(|part| Source::new("part", part));
    let [before, after, live] = [(); 3].map(|()| parts.next().unwrap_or(Source::new("", "")));
    let assumptions: Vec<Source> = parts.collect();
    let (machine, claim) = Claim::read(machine, &before, Some(&after), &live, &assumptions)?;
    claim.obligation(&machine)?;
    for instruction in &claim.before {
        machine.encode(instruction);
    }
    let printed = machine.print_all(&claim.before);
    if is_bundled {
        let again = machine.parse(&Source::new("printed", &printed));
        assert_eq!(again.map_err(|error| error.brief()), Ok(claim.before), "{printed}");
    }
    Ok(())
}

fn analyse(machine: &Machine, program: &Program) {
    for function in &program.functions {
        drop((
            AbstractState::of(machine, function, Branches::Trusted),
            BitLiveness::of(machine, function),
        ));
    }
}
