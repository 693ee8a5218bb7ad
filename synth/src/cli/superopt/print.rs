//! The result of a search, as text and as JSON.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use synth_isa::{Instruction, Machine, Metric};
use synth_search::superopt::{Outcome, Searched};
use synth_solver::Limit;

use super::{Args, Found};

impl Found {
    fn forms(&self) -> impl Iterator<Item = &Vec<Instruction>> {
        [&self.outcome.code].into_iter().chain(&self.outcome.equals)
    }

    pub fn cells(&self, machine: &Machine, metric: Metric) -> Value {
        let Outcome { code, searched, .. } = &self.outcome;
        let scope = searched.scope.as_ref().map(|scope| {
            let words = scope.immediates.iter().map(i128::to_string).chain(scope.symbols.iter().cloned());
            json!({"instructions": scope.instructions, "immediates": words.collect::<Value>(), "cost": metric.to_string()})
        });
        json!({
            "after": machine.print_all(code),
            "cost_before": metric.of(machine.exact_total(&self.before)),
            "cost_after": metric.of(machine.exact_total(code)),
            "optimal": if searched.optimal { "yes" } else { "no" },
            "seconds_to_best": self.to_best.as_secs_f64(),
            "searched_length": searched.lengths.checked_sub(1),
            "undecided": searched.undecided,
            "all": self.forms().map(|code| machine.print_all(code)).collect::<Value>(),
            "listed_all": searched.listed_all,
            "scope": scope,
        })
    }

    /// The code, and then comments, so that the whole can be read back as code.
    pub fn print(&self, machine: &Machine, args: &Args, out: &mut impl Write) -> Result<()> {
        let Outcome { code, searched, equals } = &self.outcome;
        for (n, form) in self.forms().enumerate() {
            (n > 0).then(|| writeln!(out, "\n# or")).transpose()?;
            form.iter()
                .try_for_each(|instruction| writeln!(out, "{}", machine.print(instruction)))?;
        }
        let [old, new] = [&self.before, code].map(|code| machine.exact_total(code));
        let mut notes = vec![if *code == self.before {
            format!(
                "nothing cheaper was found than {} {}",
                args.cost.metric,
                args.cost.metric.of(old)
            )
        } else {
            format!(
                "time {} -> {}, size {} -> {}, memory {} -> {}",
                old.time, new.time, old.size, new.size, old.memory, new.memory
            )
        }];
        if args.all {
            let extent =
                if searched.listed_all { "all that the scope has" } else { "there may be more" };
            notes.push(format!("forms: {}, {extent}", equals.len() + 1));
        }
        notes.push(match args.cost.metric {
            Metric::Size if machine.has_short_forms() => "optimal: no; the search does not try every choice of registers, which decides the short forms".into(),
            _ => verdict(searched),
        });
        notes.extend(searched.scope.iter().map(|scope| scope.to_string()));
        writeln!(out)?;
        Ok(notes
            .iter()
            .flat_map(|note| note.lines())
            .try_for_each(|line| writeln!(out, "# {line}"))?)
    }
}

fn verdict(searched: &Searched) -> String {
    if searched.optimal {
        return "optimal: yes; nothing cheaper exists in this scope".into();
    } else if searched.may_be_poison {
        return "optimal: no; one of several results can be poison, which the search does not exploit".into();
    }
    let why = match searched.stopped {
        Some(Limit::Cancelled) => "interrupted",
        Some(Limit::Deadline | Limit::Work) => "out of time",
        None => "longer code is beyond the search",
    };
    let reach = match searched.lengths {
        0 => "no length was searched in full".into(),
        lengths => format!("searched this scope in full up to length {}", lengths - 1),
    };
    let doubt = if searched.undecided > 0 {
        format!(", with {} undecided", searched.undecided)
    } else {
        String::new()
    };
    format!("optimal: no; {why}; {reach}{doubt}")
}
