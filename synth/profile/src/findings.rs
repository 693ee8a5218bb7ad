//! Turns the claims that have held into findings, with names and lines from the program's files.

use std::cmp::Reverse;

use synth_corpus::Symbols;
use synth_emulator::Place;
use synth_isa::term::to_signed;
use synth_isa::{Instruction, Machine, Reg};
use synth_reports::{Counts, InstructionCount, Profile, ProfileFinding};

use super::proofs::Prover;
use super::state::{Claim, Origin, State};
use super::{CONSTANT_PROPAGATION, COPY_PROPAGATION, Patterns, immediates};

/// A program's state, with what its files say of each place.
pub struct Program<'a> {
    machine: &'a Machine,
    state: &'a State,
    symbols: Vec<Symbols<'a>>,
}

impl<'a> Program<'a> {
    /// Reads the symbols of the program and its libraries.
    pub fn new(machine: &'a Machine, state: &'a State) -> Self {
        let symbols = state.objects().iter().map(|object| Symbols::new(&object.bytes)).collect();
        Program { machine, state, symbols }
    }

    /// The findings of `patterns`, which the state must have been made with.
    pub fn profile(&self, patterns: &Patterns) -> Profile {
        let mut findings = Vec::new();
        for (number, object) in self.state.objects().iter().enumerate() {
            let (mut found, mut claims) = (Vec::new(), Vec::new());
            for (place, site) in self.state.sites().filter(|(place, _)| place.object == number) {
                for claim in &site.claims {
                    if let Some(finding) = self.finding(patterns, place, site.count, claim) {
                        found.push(finding);
                        claims.push((place.address, claim));
                    }
                }
            }
            let proved = Prover::prove(self.machine, patterns, object, &claims);
            let with_proof = |(finding, proved)| ProfileFinding { proved, ..finding };
            findings.extend(found.into_iter().zip(proved).map(with_proof));
        }
        // Two patterns of one name may find the same thing. The proved finding stays.
        let key = |f: &ProfileFinding| {
            (f.object.clone(), f.address, f.pattern.clone(), f.instructions.clone())
        };
        findings.sort_by_cached_key(|f| (Reverse(f.count), key(f), !f.proved));
        findings.dedup_by(|a, b| a.address == b.address && key(a) == key(b));
        Profile {
            program: self.state.objects()[0].path.display().to_string(),
            machine: self.machine.name().into(),
            executed: self.state.executed(),
            hottest: self.state.sites().map(|(_, site)| site.count).max().unwrap_or(0),
            findings,
        }
    }

    /// How often each instruction ran.
    pub fn counts(&self) -> Counts {
        let counts =
            self.state.sites().map(|(place @ Place { object, address }, site)| InstructionCount {
                object: self.object_name(place),
                address,
                count: site.count,
                function: self.symbols[object].function(address).unwrap_or_default().into(),
                source: self.symbols[object].source(address).unwrap_or_default(),
            });
        Counts::new(counts.collect())
    }

    /// An address, with as much as is known of its function, line and library.
    pub fn describe(&self, place: Place) -> String {
        let symbols = &self.symbols[place.object];
        let mut text = format!("{:#x}", place.address);
        text.extend(symbols.demangled(place.address).map(|name| format!(" in {name}")));
        text.extend((place.object != 0).then(|| format!(" of {}", self.object_name(place))));
        text.extend(symbols.source(place.address).map(|line| format!(" ({line})")));
        text
    }

    fn finding(
        &self,
        patterns: &Patterns,
        place: Place,
        count: u64,
        claim: &Claim,
    ) -> Option<ProfileFinding> {
        let (pattern, code, length, detail) = match *claim {
            Claim::Shape { pattern, ref addresses, value } => {
                let pattern = &patterns.shapes[pattern];
                let detail = match (&pattern.same, value, &pattern.always) {
                    // Any value is the same as itself.
                    (Some(_), ..) if count < 2 => return None,
                    (Some(same), Some(value), _) => format!("{} is always {value:#x}", same.text),
                    (.., always) => format!("{} always holds", always.as_ref()?.text),
                };
                let code =
                    addresses.iter().map(|&address| self.instruction(Place { address, ..place }));
                (pattern.name.as_str(), code.collect::<Option<Vec<_>>>()?, addresses.len(), detail)
            }
            Claim::Reads { register, origin, definition: (object, address) } => {
                let definition = Place { object, address };
                let code = vec![self.instruction(definition)?, self.instruction(place)?];
                let (pattern, detail) =
                    self.propagation(&code[1], self.register(register), origin)?;
                let function = |place: Place| {
                    (place.object, self.symbols[place.object].function(place.address))
                };
                let from = match function(definition) == function(place) {
                    true => format!("{address:#x}"),
                    false => self.describe(definition),
                };
                (pattern, code, 1, format!("{detail}; defined at {from}"))
            }
        };
        let symbols = &self.symbols[place.object];
        Some(ProfileFinding {
            pattern: pattern.into(),
            proved: false,
            count,
            length: length as u64,
            object: self.object_name(place),
            address: place.address,
            function: symbols.demangled(place.address).unwrap_or_default().into(),
            source: symbols.source(place.address).unwrap_or_default(),
            instructions: self.machine.print_all(&code),
            detail,
        })
    }

    /// The pattern's name and what could be done. `None` if the constant has to be in a register.
    fn propagation(
        &self,
        user: &Instruction,
        register: Reg,
        origin: Origin,
    ) -> Option<(&'static str, String)> {
        let (machine, name) = (self.machine, &self.machine[register].name);
        Some(match origin {
            Origin::Copy(source) => (
                COPY_PROPAGATION,
                format!("{name} is a copy of {}", machine[self.register(source)].name),
            ),
            Origin::Constant(value) => {
                let better = machine.print(&immediates::without(machine, user, register, value)?);
                let value = to_signed(value, machine[register].width);
                (CONSTANT_PROPAGATION, format!("{name} is {value}, so `{better}` would do"))
            }
        })
    }

    fn instruction(&self, place: Place) -> Option<Instruction> {
        let bytes = self.symbols[place.object].code(place.address)?;
        Some(self.machine.decode(bytes)?.instruction)
    }

    fn register(&self, number: usize) -> Reg {
        self.machine.registers().nth(number).expect("the state is of this machine")
    }

    fn object_name(&self, place: Place) -> String {
        let name =
            self.state.objects()[place.object].path.file_name().filter(|_| place.object != 0);
        name.unwrap_or_default().to_string_lossy().into()
    }
}
