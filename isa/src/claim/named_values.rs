//! What two pieces of code over named values must agree on.

use std::borrow::Cow;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::term::mask;
use crate::{Claim, Error, Holds, Instruction, Live, Machine, Reg, Source};

type RegSet = IndexSet<Reg, FxBuildHasher>;

impl Claim {
    /// As [`Claim::parse`], with the machine that is fitted to the code.
    ///
    /// Unless `live` lists them, the named values that are observed are the last of `before` and
    /// those that both sides define. With no `after`, that is the last alone.
    pub fn read<'m>(
        machine: &'m Machine,
        before: &Source,
        after: Option<&Source>,
        live: &Source,
        assumptions: &[Source],
    ) -> Result<(Cow<'m, Machine>, Self), Error> {
        let nothing = Source::new("", "");
        let sources = [before, after.unwrap_or(&nothing)];
        let machine = machine.fitted(&sources)?;
        let mut claim = Claim::parse(&machine, sources[0], sources[1], live, assumptions)?;
        if machine.values.is_some() {
            claim.observe_values(&machine, after.is_some())?;
        }
        Ok((machine, claim))
    }

    fn observe_values(&mut self, machine: &Machine, has_after: bool) -> Result<(), Error> {
        let [old, new] =
            [&self.before, &self.after].map(|code| RegSet::from_iter(machine.written(code)));
        if self.live == Live::all(machine) {
            self.live = Live::none(machine);
            for &value in old.iter().filter(|&reg| new.contains(reg)).chain(old.last()) {
                self.live.set(value, mask(machine[value].width));
            }
        }
        let fault = |value: Reg, cause: &str| {
            let (name, width) = (&machine[value].name, machine[value].width);
            Err(Error::new(format!("`{name}`, of {width} bits, {cause}")))
        };
        for value in machine.registers().filter(|&value| self.live.contains(value)) {
            match (old.contains(&value), new.contains(&value) || !has_after) {
                (true, false) => {
                    let cause =
                        match new.iter().find(|reg| machine[**reg].name == machine[value].name) {
                            Some(&other) => format!("has {} bits in AFTER", machine[other].width),
                            None => "is observed, and AFTER does not define it".into(),
                        };
                    return fault(value, &cause);
                }
                (false, true) if has_after => {
                    return fault(value, "is observed, and BEFORE does not define it");
                }
                _ => {}
            }
        }
        let given = inputs(machine, &self.before, &old);
        let names = |values: &RegSet| values.iter().map(|&reg| &machine[reg].name).collect();
        let [old_names, given_names]: [FxHashSet<&String>; 2] = [&old, &given].map(names);
        for value in inputs(machine, &self.after, &new) {
            if old_names.contains(&machine[value].name) {
                return fault(value, "is defined by BEFORE, so AFTER must define it to use it");
            } else if given_names.contains(&machine[value].name) && !given.contains(&value) {
                return fault(value, "has another width in BEFORE");
            }
        }
        match new.iter().find(|&value| given.contains(value)) {
            Some(&value) => fault(value, "is an input of BEFORE, and AFTER defines it"),
            None => Ok(()),
        }
    }
}

/// The named values that `code` uses and does not define.
fn inputs(machine: &Machine, code: &[Instruction], defined: &RegSet) -> RegSet {
    let read = |inst: &Instruction| {
        let reads = machine[inst.opcode].effect.reads.iter();
        reads.filter_map(|read| inst.register(read.0)).collect::<Vec<_>>()
    };
    let is_named = |value: &Reg| !matches!(machine[*value].holds, Holds::Poison | Holds::Undef);
    code.iter().flat_map(read).filter(is_named).filter(|reg| !defined.contains(reg)).collect()
}
