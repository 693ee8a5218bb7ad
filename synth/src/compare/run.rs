//! A whole comparison: learns and optimizes for two machines, and takes the difference.

use rayon::prelude::*;
use synth_corpus::harvest::{Code, CorpusFile, Weights, census};
use synth_isa::description::Description;
use synth_isa::{Error, Machine, OpcodeId, Rule};
use synth_learn::{Settings, learn};
use synth_optimize::rules::{self, Rulebook};
use synth_optimize::{Gain, Improved, Optimizer, Options};
use synth_program::{Census, MAX_WINDOW, Step};
use synth_reports::{RuleText, Table};
use synth_search::alphabet::Repertoire;

use super::{OwnRule, Proposal, Savings, added, own_rules, propose};

/// One of the two machines.
#[derive(Clone, Debug)]
pub struct Side {
    description: Description,
    params: Vec<(String, i128)>,
    /// The machine.
    pub machine: Machine,
    /// The opcodes that the other lacks.
    pub unique: Vec<OpcodeId>,
}

impl Side {
    /// The base and the other machine, both with `params`.
    pub fn pair(
        descriptions: [Description; 2],
        params: &[(String, i128)],
    ) -> Result<[Side; 2], Error> {
        let [base, other] = descriptions.map(|description| {
            let machine = description.build(params)?;
            Ok::<_, Error>(Side { description, params: params.into(), machine, unique: Vec::new() })
        });
        let (mut base, mut other) = (base?, other?);
        base.unique = added(&base.machine, &other.machine);
        other.unique = added(&other.machine, &base.machine);
        Ok([base, other])
    }
}

/// Where the rules to compare come from.
#[derive(Clone, Copy, Debug)]
pub enum Rules<'a> {
    /// None are compared.
    None,
    /// They are learned. Instructions that the machines do not share are used whatever `only` says.
    Learned,
    /// The base's table, and the other's.
    Given(&'a [Table; 2]),
}

/// What to compare.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The base, and the other machine.
    pub sides: &'a [Side; 2],
    /// The cost to lower, and how to learn.
    pub settings: &'a Settings,
    /// Which rules to compare.
    pub rules: Rules<'a>,
    /// Code for the base; it may be empty.
    pub corpus: &'a [CorpusFile],
    /// How often that code ran.
    pub weights: Option<&'a Weights>,
    /// Whether to optimize the corpus for both machines.
    pub savings: bool,
    /// How many instructions to propose for the corpus.
    pub proposals: usize,
    /// Is told as each long step begins.
    pub progress: &'a (dyn Fn(String) + Sync),
}

/// What was found. A part is `None` if it was not asked for.
#[derive(Default)]
pub struct Comparison {
    /// Those lost, and those gained.
    pub rules: Option<[Vec<OwnRule>; 2]>,
    /// What the other machine saves in the corpus, beyond what the base can.
    pub savings: Option<Savings>,
    /// Instructions to add to the other machine.
    pub proposals: Option<Vec<Proposal>>,
    /// The number of instructions in the corpus.
    pub size: u64,
}

/// How often each place ran, and what `optimize` gained there, in one function.
type Gains = Vec<(u64, Gain)>;

impl Request<'_> {
    /// Does all that was asked for, on the current rayon pool.
    pub fn run(&self) -> Result<Comparison, Error> {
        let (mut comparison, metric) = (Comparison::default(), self.settings.metric);
        let [base, other] =
            self.sides.each_ref().map(|side| Rulebook::new(&side.machine, None, metric));
        let (base, other) = (base?, other?);
        let dataflow = other.dataflow();
        // The corpus comes first, so that a bad file is found before the long work.
        let mut windows = census(dataflow, self.corpus, MAX_WINDOW, self.weights)?;
        comparison.size = windows.steps;
        if !matches!(self.rules, Rules::None) {
            comparison.rules = Some([self.own_rules(0)?, self.own_rules(1)?]);
        }
        if self.corpus.is_empty() {
            return Ok(comparison);
        }
        if self.savings {
            let ((before, _), (after, left)) = (self.optimize(&base)?, self.optimize(&other)?);
            if before.len() != after.len() {
                return Err(Error::new("the two machines do not read the corpus alike"));
            }
            let savings = comparison.savings.insert(Savings::default());
            for (before, after) in before.iter().zip(&after) {
                savings.count(before, after, &self.sides[1].unique);
            }
            // Parts of what the added instructions already do are not worth proposing.
            windows = left;
        }
        comparison.proposals = Some(propose(dataflow, &windows, metric, self.proposals)?);
        Ok(comparison)
    }

    fn own_rules(&self, side: usize) -> Result<Vec<OwnRule>, Error> {
        let Side { description, params, machine, unique } = &self.sides[side];
        let rules: Vec<_> = if let Rules::Given(tables) = self.rules {
            let rules = rules::read(&tables[side], machine)?;
            rules.into_iter().map(|(row, rule)| (row.text(), rule)).collect()
        } else {
            let mut settings = self.settings.clone();
            if !settings.only.is_empty() {
                let searched = unique.iter().filter(|&&id| machine[id].searched);
                settings.only.extend(searched.map(|&id| machine[id].mnemonic().to_owned()));
            }
            (self.progress)(format!("Learning the rules of {}", machine.name()));
            let rules = learn(description, params, &settings, &())?.rules;
            let both = |rule: &Rule| (RuleText::new(machine, rule), rule.clone());
            rules.iter().map(|learned| both(&learned.rule)).collect()
        };
        Ok(own_rules(machine, &rules, &self.sides[1 - side].machine, self.settings.metric))
    }

    /// The gains of each function of the corpus, and the windows that are left.
    fn optimize(&self, book: &Rulebook<'_>) -> Result<(Vec<Gains>, Census), Error> {
        let (machine, dataflow) = (book.machine(), book.dataflow());
        (self.progress)(format!("Optimizing the corpus for {}", machine.name()));
        let options =
            Options { searches: true, plain_memory: false, repertoire: Repertoire::any() };
        let of_file = |optimizer: &Optimizer<'_>, Code { programs, weight, place }: Code<'_>| {
            let (mut gains, mut census) = (Vec::<Gains>::new(), Census::default());
            for program in programs {
                for Improved { function, log } in optimizer.program(program) {
                    let runs = |origin| weight(&function, origin);
                    gains.push(
                        log.gains.into_iter().map(|gain| (runs(gain.origin), gain)).collect(),
                    );
                    let place = |step: &Step| place(&function, step.origin);
                    census.add(dataflow, &function, MAX_WINDOW, |step| runs(step.origin), place);
                }
            }
            (gains, census)
        };
        let files = self.corpus.par_iter().with_max_len(1);
        let files = Optimizer::with(book, &options, |optimizer| {
            let open = |file: &CorpusFile| {
                file.open(machine, self.weights, |code| of_file(optimizer, code))
            };
            files.map(open).collect::<Vec<_>>()
        })?;
        let (gains, windows): (Vec<_>, Vec<_>) = Error::all(files)?.into_iter().unzip();
        let windows = windows.into_iter().fold(Census::default(), Census::merged);
        Ok((gains.into_iter().flatten().collect(), windows))
    }
}
