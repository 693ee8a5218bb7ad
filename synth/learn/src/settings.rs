//! The options of a run.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use synth_isa::Metric;

/// What to learn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The most instructions on either side of a rule.
    pub max_length: usize,
    /// The most registers that a pattern reads.
    pub max_inputs: Option<usize>,
    /// The cost that rules lower.
    #[serde(serialize_with = "write_metric", deserialize_with = "read_metric")]
    pub metric: Metric,
    /// The mnemonics to use; all if empty.
    pub only: Vec<String>,
    /// The mnemonics to leave out.
    pub without: Vec<String>,
    /// Whether to use immediates, other than address offsets of 0.
    pub constants: bool,
    /// Whether to keep a rule, however narrow, for every pattern whose immediates are 0, 1, -1
    /// or the width less one. That is so anyway for words of up to 8 bits.
    pub complete: bool,
    /// Whether to learn equalities that save nothing, too.
    pub equal_cost: bool,
    /// Whether to prove each rule at every width from 1 to 64, and not only at 8, 16, 32 and 64.
    #[serde(default)]
    pub all_widths: bool,
    /// A search that would need more bytes than this is refused.
    #[serde(skip)]
    pub memory: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let (only, without) = Default::default();
        Settings {
            max_length: 3,
            max_inputs: None,
            metric: Metric::Time,
            only,
            without,
            constants: true,
            complete: false,
            equal_cost: false,
            all_widths: false,
            memory: 8 << 30,
        }
    }
}

impl Settings {
    /// The options, other than the cost, that decide what is in the table, in one spelling.
    pub fn options(&self) -> String {
        let list = |name, mnemonics: &[String]| {
            (!mnemonics.is_empty()).then(|| format!("{name}={}", plain(mnemonics).join(",")))
        };
        let options = [
            Some(format!("max-length={}", self.max_length)),
            self.max_inputs.map(|inputs| format!("max-inputs={inputs}")),
            list("only", &self.only),
            list("without", &self.without),
            (!self.constants).then(|| "no-constants".into()),
            self.complete.then(|| "complete".into()),
            self.equal_cost.then(|| "equal-cost".into()),
            self.all_widths.then(|| "all-widths".into()),
        ];
        options.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// These settings as a key of saved work, without what no length's rules depend on.
    pub(super) fn key(&self) -> Settings {
        let [only, without] = [&self.only, &self.without].map(|mnemonics| plain(mnemonics));
        Settings {
            max_length: 0,
            only,
            without,
            equal_cost: false,
            all_widths: false,
            memory: 0,
            ..self.clone()
        }
    }
}

fn plain(mnemonics: &[String]) -> Vec<String> {
    let sorted: BTreeSet<String> =
        mnemonics.iter().map(|name| name.trim().to_lowercase()).collect();
    sorted.into_iter().collect()
}

fn write_metric<S: Serializer>(metric: &Metric, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(metric)
}

fn read_metric<'de, D: Deserializer<'de>>(text: D) -> Result<Metric, D::Error> {
    String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
}
