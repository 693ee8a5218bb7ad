//! What is known of a program after some runs, and the file that keeps it between them.
//!
//! An instruction that has run is listed with the claims that still hold. So one that is listed
//! without a claim has been cleared, and no later run watches it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use synth_corpus::Symbols;
use synth_emulator::{Ending, Object, Place, Run};
use synth_isa::description::Description;
use synth_isa::{Error, Instruction, Machine, Part, Source};

use super::Patterns;

const KIND: &str = "synth profile state";
/// Format 1 differs only in that its `options` mean nothing to another build, and it has no `params`.
const FORMAT: u32 = 2;

/// The sum of some runs of one program.
#[derive(Debug)]
pub struct State {
    /// The program, then the libraries that it has loaded.
    objects: Vec<Object>,
    saved: Saved,
}

#[derive(Debug, Serialize, Deserialize)]
struct Saved {
    /// Digests of the description and of the patterns, in canonical form.
    options: [String; 2],
    /// The machine's parameters. One that only another release has is not compared.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    params: BTreeMap<String, String>,
    /// The path and the digest of each object.
    files: Vec<(PathBuf, String)>,
    runs: u64,
    unplaced: u64,
    /// The instructions that have run in each object, by address.
    sites: Vec<BTreeMap<u64, Site>>,
}

/// The file: what it is, then the state with a digest that shows any change to it.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    kind: String,
    format: u32,
    digest: String,
    state: T,
}

/// An instruction that has run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Site {
    pub count: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
}

/// Something that has held each time that an instruction ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    /// It ends the shape of a pattern, whose invariant holds.
    Shape {
        pattern: usize,
        /// The addresses of the shape's instructions.
        addresses: Vec<u64>,
        /// The value of the pattern's `same`, once it has run.
        value: Option<u64>,
    },
    /// The register that it reads holds what one kind of instruction put there.
    Reads {
        register: usize,
        origin: Origin,
        /// The object and address of the first such instruction that was seen.
        definition: (usize, u64),
    },
}

/// Where a register's value is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// It is a copy of this register, which has not been written since.
    Copy(usize),
    /// An instruction that reads nothing set it to this.
    Constant(u64),
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_hex().to_string()
}

impl State {
    /// The state before any run.
    pub fn new(
        description: &Description,
        machine: &Machine,
        patterns: &Patterns,
        program: Object,
    ) -> Result<Self, Error> {
        // A claim has the position of its shape.
        let shapes = Vec::from_iter(patterns.shapes.iter().map(|shape| &shape.name));
        let options = [
            json(&description.canonical_across_releases()?),
            json(&(&patterns.files, shapes, patterns.names())),
        ]
        .map(digest);
        let params =
            machine.params().map(|(name, value)| (name.into(), value.to_string())).collect();
        let saved = Saved { options, params, files: vec![], runs: 0, unplaced: 0, sites: vec![] };
        let mut state = State { objects: Vec::new(), saved };
        state.extend_objects(vec![program]);
        Ok(state)
    }

    /// Goes on from a file that [`State::to_json`] wrote for the same program and options. `machine`
    /// and `patterns` are those that this state was made with.
    pub fn resume(
        self,
        source: &Source,
        machine: &Machine,
        patterns: &Patterns,
    ) -> Result<Self, Error> {
        let refuse = |cause: &str| {
            Error::new(format!("{} {cause}; name another file to start afresh", source.name))
        };
        let envelope = serde_json::from_str::<Envelope<serde_json::Value>>(&source.text).ok();
        let envelope = envelope.filter(|envelope| envelope.kind == KIND);
        let envelope = envelope.ok_or_else(|| refuse("is not the state of a profile"))?;
        if !(1..=FORMAT).contains(&envelope.format) {
            let found = envelope.format;
            return Err(refuse(&format!(
                "has format {found}, and this release reads up to {FORMAT}"
            )));
        }
        let saved = serde_json::from_value::<Saved>(envelope.state).ok();
        let saved = saved.filter(|saved| saved.digest() == envelope.digest);
        let saved = saved.ok_or_else(|| refuse("has been changed or damaged"))?;
        let (path, program) = &saved.files[0];
        let knows_options = envelope.format > 1;
        let differs = |(name, value)| self.saved.params.get(name).is_some_and(|now| now != value);
        if *program != self.saved.files[0].1 {
            return Err(refuse(&format!("is the state of another binary, {}", path.display())));
        } else if knows_options
            && (saved.options[0] != self.saved.options[0] || saved.params.iter().any(differs))
        {
            return Err(refuse("was made with another machine"));
        } else if knows_options && saved.options[1] != self.saved.options[1] {
            return Err(refuse("was made with other patterns"));
        }
        let mut objects = self.objects;
        for (path, known) in &saved.files[1..] {
            let library = Object::read(path).ok().filter(|found| digest(&found.bytes) == *known);
            let changed = || refuse(&format!("was made with another {}", path.display()));
            objects.push(library.ok_or_else(changed)?);
        }
        let mut saved = Saved { options: self.saved.options, params: self.saved.params, ..saved };
        if !knows_options {
            for (object, sites) in objects.iter().zip(&mut saved.sites) {
                let symbols = Symbols::new(&object.bytes);
                let decode = |address| Some(machine.decode(symbols.code(address)?)?.instruction);
                for site in sites.values_mut() {
                    site.claims.retain(|claim| claim.fits(machine, patterns, decode));
                }
            }
        }
        Ok(State { objects, saved })
    }

    /// The file's contents.
    pub fn to_json(&self) -> Vec<u8> {
        let (kind, digest) = (KIND.into(), self.saved.digest());
        json(&Envelope { kind, format: FORMAT, digest, state: &self.saved })
    }

    /// How many runs it sums up.
    pub fn runs(&self) -> u64 {
        self.saved.runs
    }

    /// The program, then its libraries.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// How many instructions ran in all.
    pub fn executed(&self) -> u64 {
        self.sites().map(|(_, site)| site.count).sum::<u64>() + self.saved.unplaced
    }

    pub(super) fn site(&self, place: Place) -> Option<&Site> {
        self.saved.sites.get(place.object)?.get(&place.address)
    }

    pub(super) fn sites(&self) -> impl Iterator<Item = (Place, &Site)> {
        self.saved.sites.iter().enumerate().flat_map(|(object, sites)| {
            sites.iter().map(move |(&address, site)| (Place { object, address }, site))
        })
    }

    /// Adds a run, with the claims that held throughout it.
    pub(super) fn add(&mut self, run: Run, mut claims: FxHashMap<Place, Vec<Claim>>) -> Ending {
        self.extend_objects(run.objects);
        for (place, count) in run.counts {
            let site = self.saved.sites[place.object].entry(place.address).or_default();
            site.count += count;
            site.claims = claims.remove(&place).unwrap_or_default();
        }
        self.saved.runs += 1;
        self.saved.unplaced += run.unplaced;
        run.ending
    }

    fn extend_objects(&mut self, all: Vec<Object>) {
        for object in all.into_iter().skip(self.objects.len()) {
            let path = std::path::absolute(&object.path).unwrap_or_else(|_| object.path.clone());
            self.saved.files.push((path.to_string_lossy().as_ref().into(), digest(&object.bytes)));
            self.saved.sites.push(BTreeMap::new());
            self.objects.push(object);
        }
    }
}

impl Claim {
    /// Whether it could have been made with this machine and these patterns.
    fn fits(
        &self,
        machine: &Machine,
        patterns: &Patterns,
        decode: impl Fn(u64) -> Option<Instruction>,
    ) -> bool {
        let exists = |register| register < machine.registers().len();
        match *self {
            Claim::Shape { pattern, ref addresses, value } => {
                let Some(pattern) = patterns.shapes.get(pattern) else { return false };
                let matches = |((opcode, parts), &address): (&(_, SmallVec<Part, 3>), _)| {
                    let Some(inst) = decode(address) else { return false };
                    let mut operands = std::iter::zip(parts, &inst.operands);
                    inst.opcode == *opcode
                        && !operands.any(|pair| matches!(pair, (Part::Fixed(a), b) if a != b))
                };
                pattern.same.is_some() == value.is_some()
                    && pattern.shape.len() == addresses.len()
                    && pattern.shape.iter().zip(addresses).all(matches)
            }
            Claim::Reads { register, origin: Origin::Copy(source), .. } => {
                patterns.copies && exists(register.max(source))
            }
            Claim::Reads { register, origin: Origin::Constant(_), .. } => {
                patterns.constants && exists(register)
            }
        }
    }
}

impl Saved {
    fn digest(&self) -> String {
        digest(json(self))
    }
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("numbers and text")
}
