//! Enumerative synthesis: a depth-first search of the graphs of one length, which reports those
//! that reach every goal on the samples.
//!
//! A *move* is an instruction over *held* values: the given ones, and the results of earlier moves.
//! The *pool* lists each move that could come next, already run on the samples. Choosing one
//! appends those that read its results, and the next choice must come later in the pool. So each
//! graph is met once, in whatever order its instructions could run.

mod ends;
mod meet;
mod solve;

use ends::Ends;
use meet::{Columns, Frontier};
use smallvec::SmallVec;
use synth_isa::term::budget::{Limit, Meter, Ticks};
use synth_isa::term::simd::Lane;
use synth_program::{Class, Graph, Node, Value};

use super::Pruning;
use super::backward::Backward;
use super::index::Index;
use super::operation::{Operation, PROHIBITIVE, Price};
use super::synthesis_problem::{Args, Demand, GIVEN_BITS, SynthesisProblem};
use super::values::{Sources, ValueId, Values};

/// The longest graph. Each instruction takes a bit of [`Sources`].
pub const MAX_LENGTH: usize = 14;

/// Which graphs to enumerate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    pub length: usize,
    /// Only graphs that cost less than this are reported.
    pub bound: Price,
    pub pruning: Pruning,
    /// Whether to solve for a constant in the last two instructions, besides.
    pub solve: bool,
}

/// Why an enumeration ended early.
#[derive(Clone, Copy, Debug)]
pub enum Halt {
    Limit(Limit),
    /// The visitor has seen enough.
    Asked,
}

impl From<Limit> for Halt {
    fn from(limit: Limit) -> Self {
        Halt::Limit(limit)
    }
}

pub type Flow = Result<(), Halt>;

/// The meter of an enumeration, and what is called with each graph that passes the samples.
pub struct Visitor<'v, 'b> {
    pub meter: Meter<'b>,
    pub visit: &'v mut dyn FnMut(Graph, &Meter<'b>) -> Flow,
}

/// An instruction over values.
#[derive(Clone, Copy)]
struct Move<'a> {
    operation: &'a Operation<'a>,
    args: Args,
    reads: Sources,
    /// Its first result.
    result: ValueId,
}

/// A node of the search tree.
#[derive(Clone, Copy)]
struct Position {
    spent: Price,
    /// How many instructions are still to come.
    left: usize,
    /// The values that no instruction has read yet, and that one of those to come must.
    unread: Sources,
    /// How many goals no value stands for yet.
    open: usize,
    /// The first move of the pool that may come next.
    from: usize,
    /// The first held value that no move of the pool reads yet.
    fresh: usize,
}

/// The state of one thread's enumeration.
pub struct Enumerator<'a, L> {
    problem: &'a SynthesisProblem<'a, L>,
    pass: Pass,
    values: Values<'a, L>,
    /// The given values, then the results of `path`.
    held: Vec<ValueId>,
    path: Vec<Move<'a>>,
    /// For each goal, the value that stands for it.
    claims: Vec<Option<ValueId>>,
    pool: Vec<Move<'a>>,
    /// The pool by the fingerprints of its results.
    twins: Index,
    /// The pool by its results on the first probe.
    keys: Index,
    columns: Columns<L>,
    frontier: Frontier<'a, L>,
    ends: Ends<'a>,
    backward: Backward,
    tuples: Vec<(Args, Sources)>,
    /// The most values that one instruction reads, and writes.
    arity: (usize, usize),
    /// For each goal, the least price of writing it, and of an operation that is not plain for it.
    prices: Vec<(Price, Price)>,
    /// Work that no meter has been told of yet.
    work: Ticks,
}

impl<'a, L: Lane> Enumerator<'a, L> {
    /// A enumerator at the root, and the work that it took to get there.
    pub fn new(problem: &'a SynthesisProblem<'a, L>, pass: Pass) -> (Self, Ticks) {
        let most = |count: fn(&Operation<'_>) -> usize| {
            problem.alphabet().map(count).max().unwrap_or(0).max(1)
        };
        let prices = problem.goals.iter().map(|goal| {
            let class = problem.values[goal.value].class;
            let is_word = matches!(class, Some(Class::Register(_)));
            let awkward =
                if is_word { problem.cheapest_of(|operation| operation.plain != class) } else { 0 };
            (problem.cheapest_writer(goal, pass.length), awkward)
        });
        let mut values = problem.values.clone();
        let mut enumerator = Enumerator {
            problem,
            pass,
            ends: Ends::new(problem, &mut values),
            values,
            held: problem.given.clone(),
            path: Vec::new(),
            claims: vec![None; problem.goals.len()],
            pool: Vec::new(),
            twins: Index::default(),
            keys: Index::default(),
            columns: Columns::default(),
            frontier: Frontier::default(),
            backward: Backward::default(),
            tuples: Vec::new(),
            arity: (
                most(|operation| operation.reads().count()),
                most(|operation| operation.writes().count()),
            ),
            prices: prices.collect(),
            work: 20_000,
        };
        if pass.length > 0 {
            enumerator.expand(Position { fresh: 0, unread: 0, ..enumerator.root() });
        }
        // The ends over the given values are made once, when first needed, and are about as many.
        let work = std::mem::take(&mut enumerator.work) * if pass.length > 1 { 2 } else { 1 };
        (enumerator, work)
    }

    /// How many independent tasks the enumeration has: one for each first move, unless it is short.
    pub fn tasks(&self) -> usize {
        if self.pass.length > 2 { self.pool.len() } else { 1 }
    }

    /// Runs one task. What it does and charges depends on no other task.
    pub fn run(&mut self, task: usize, visitor: &mut Visitor<'_, '_>) -> Flow {
        let flow = self.claim_given(0, self.root(), task, visitor);
        let charged = self.charge_work(visitor);
        flow.and(charged)
    }

    fn root(&self) -> Position {
        let unread = if self.pass.pruning.unread { self.problem.needed } else { 0 };
        let (left, open, fresh) = (self.pass.length, self.claims.len(), self.held.len());
        Position { spent: 0, left, unread, open, from: 0, fresh }
    }

    /// Branches on which given value, if any, stands for each goal from `goal` on.
    fn claim_given(
        &mut self,
        goal: usize,
        at: Position,
        task: usize,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        let problem = self.problem;
        if at.open - (self.claims.len() - goal) > at.left * self.arity.1 {
            return Ok(());
        }
        let Some(target) = problem.goals.get(goal) else {
            return if self.pass.length > 2 {
                self.choose(task, at, visitor)
            } else {
                self.descend(at, visitor)
            };
        };
        for &holder in &target.holders {
            self.claims[goal] = Some(holder);
            let flow = self.claim_given(goal + 1, self.claimed(at, holder), task, visitor);
            self.claims[goal] = None;
            flow?;
        }
        self.claim_given(goal + 1, at, task, visitor)
    }

    /// The position once `value` stands for a goal.
    fn claimed(&self, at: Position, value: ValueId) -> Position {
        Position { open: at.open - 1, unread: at.unread & !self.values[value].source, ..at }
    }

    fn descend(&mut self, at: Position, visitor: &mut Visitor<'_, '_>) -> Flow {
        self.charge_work(visitor)?;
        if at.left == 0 && at.open == 0 && at.unread == 0 {
            return self.report(self.graph(), visitor);
        }
        if at.left == 0 || at.open == 0 || !self.can_finish(at) {
            return Ok(());
        }
        if at.open == 1 && at.left <= 2 {
            let goal = self.claims.iter().position(Option::is_none).expect("an open goal");
            // Meeting finds every ending of plain operations, so no other may be affordable.
            let meets = self.pass.pruning.meet
                && self.pass.length >= 2
                && !self.affords(at, self.prices[goal].1);
            if self.pass.solve && self.prices[goal].1 > 0 {
                self.solve(goal, at, visitor)?;
            }
            if meets && at.left == 2 {
                self.meet(goal, at, visitor)?;
            }
            if meets && (if self.pass.solve { at.left == 1 } else { at.left == 2 }) {
                return Ok(());
            }
        }
        let (pool, values) = (self.pool.len(), self.values.next());
        if at.fresh < self.held.len() {
            self.expand(at);
        }
        self.work += 4 * (self.pool.len() - at.from) as Ticks;
        let flow = (at.from..self.pool.len()).try_for_each(|next| self.choose(next, at, visitor));
        self.pool.truncate(pool);
        self.twins.truncate(pool);
        self.keys.truncate(pool);
        self.columns.truncate(pool);
        self.values.truncate(values);
        flow
    }

    /// Whether an instruction of this price leaves enough for the others.
    fn affords(&self, at: Position, price: Price) -> bool {
        price < PROHIBITIVE
            && at.spent + price + (at.left - 1) as Price * self.problem.cheapest < self.pass.bound
    }

    #[inline]
    fn may_use(&self, at: Position, operation: &Operation<'_>) -> bool {
        self.problem.has_use_for(operation, self.pass.length) && self.affords(at, operation.price)
    }

    /// As [`Enumerator::affords`] for the next instruction, if a later one must write a lone goal.
    #[inline]
    fn affords_next(&self, at: Position, price: Price) -> bool {
        match self.prices[..] {
            [(last, _)] if at.left > 1 => self.affords(at, price + last - self.problem.cheapest),
            _ => self.affords(at, price),
        }
    }

    fn can_finish(&self, at: Position) -> bool {
        let mut open = self.claims.iter().zip(&self.prices).filter(|(claim, _)| claim.is_none());
        at.open <= at.left * self.arity.1
            && self.can_read(at.unread, at.left, at.open)
            && open.all(|(_, prices)| self.affords(at, prices.0))
            && !self.has_lost_the_goal(at)
    }

    /// Where the unread values take up every argument that is left, the goal must be a function
    /// of them. It is not if they are the same in two lanes in which it differs.
    fn has_lost_the_goal(&self, at: Position) -> bool {
        let unread = || self.held.iter().filter(|&&id| self.values[id].source & at.unread != 0);
        let is_blurred = |&(a, b): &(usize, usize)| {
            unread().map(|&id| self.values.word(id)).all(|word| word[a] == word[b])
        };
        self.pass.pruning.unread
            && at.unread.count_ones() as usize == at.left * (self.arity.0 - 1) + 1
            && self.problem.contrasts.iter().any(is_blurred)
    }

    /// Whether `left` instructions have enough arguments to read all of `unread`, and each of their
    /// results but those that stand for the `open` goals.
    #[inline]
    fn can_read(&self, unread: Sources, left: usize, open: usize) -> bool {
        (!self.pass.pruning.unread && left > 0)
            || unread.count_ones() as usize <= left * (self.arity.0 - 1) + open.min(left)
    }

    /// Adds the moves that read a fresh value to the pool.
    fn expand(&mut self, at: Position) {
        let all_of = if at.left == 1 && self.pass.pruning.unread { at.unread } else { 0 };
        let (problem, mut tuples) = (self.problem, std::mem::take(&mut self.tuples));
        let demand = Demand { fresh: at.fresh, all_of, none_of: 0 };
        for shape in &problem.shapes {
            tuples.clear();
            shape.fill(&self.values, &self.held, demand, &mut tuples);
            for &operation in &shape.operations {
                if self.may_use(at, operation) {
                    self.work += tuples.len() as Ticks * 4 * Ticks::from(L::BITS);
                    tuples
                        .iter()
                        .for_each(|&(args, reads)| self.offer(operation, args, reads, at.left));
                }
            }
        }
        self.tuples = tuples;
    }

    fn offer(&mut self, operation: &'a Operation<'a>, args: Args, reads: Sources, left: usize) {
        let Some(result) = self.values.apply(operation, &args) else { return };
        let next = Move { operation, args, reads, result };
        let reaches_goal =
            self.results(next).any(|id| (0..self.claims.len()).any(|goal| self.reaches(id, goal)));
        let is_word = operation.writes().all(|class| matches!(class, Class::Register(_)));
        let merges = self.pass.pruning.merge && is_word && left > 1;
        let hash = |hash: u64, id| hash.rotate_left(7) ^ self.values.word(id).fingerprint();
        let fingerprint =
            if merges { self.results(next).fold(0, hash) } else { self.pool.len() as u64 };
        if !reaches_goal && (left == 1 || (merges && self.has_twin(next, fingerprint))) {
            return self.values.truncate(result);
        }
        self.twins.push(fingerprint);
        self.keys.push(if is_word {
            self.ends.key(self.values.word(result)[self.problem.probes[0]].get())
        } else {
            u64::MAX
        });
        self.pool.push(next);
    }

    /// Whether a given value, or an earlier move that costs no more, is the same on every sample.
    fn has_twin(&self, next: Move<'_>, fingerprint: u64) -> bool {
        let same = |(a, b)| self.values.agree(a, b, u64::MAX);
        let is_twin = |other: Move<'_>| {
            other.operation.price <= next.operation.price
                && self.results(other).len() == self.results(next).len()
                && self.results(other).zip(self.results(next)).all(same)
        };
        self.twins.get(fingerprint).any(|position| is_twin(self.pool[position]))
            || (self.results(next).len() == 1
                && self.problem.given.iter().any(|&given| same((given, next.result))))
    }

    fn results(&self, of: Move<'_>) -> impl ExactSizeIterator<Item = ValueId> + use<L> {
        let first = of.result;
        (0..of.operation.signature.results.len()).map(move |n| first.plus(n))
    }

    #[inline]
    fn reaches(&self, value: ValueId, goal: usize) -> bool {
        self.values.agree(value, self.problem.goals[goal].value, self.problem.goals[goal].care)
    }

    /// Goes on with the move at `position` of the pool.
    #[inline]
    fn choose(&mut self, position: usize, at: Position, visitor: &mut Visitor<'_, '_>) -> Flow {
        let next = self.pool[position];
        let unread = at.unread & !next.reads;
        if !self.can_read(unread, at.left - 1, at.open)
            || !self.affords_next(at, next.operation.price)
            || self.forks(next)
        {
            return Ok(());
        }
        self.work += 40;
        let (spent, fresh) = (at.spent + next.operation.price, self.held.len());
        let unread = unread | self.enter(next);
        let after = Position { spent, left: at.left - 1, unread, from: position + 1, fresh, ..at };
        let flow = self.claim(fresh, after, visitor);
        self.leave();
        flow
    }

    /// Whether `next` changes a state of a memory or the stack that is already gone.
    fn forks(&self, next: Move<'_>) -> bool {
        let changed = |of: &Move<'_>| -> SmallVec<ValueId, 2> {
            let is_changed = |&id: &ValueId| {
                let class =
                    self.values[id].class.filter(|class| !matches!(class, Class::Register(_)));
                of.operation.writes().any(|written| Some(written) == class)
            };
            of.args[..of.operation.leaves.len()].iter().copied().filter(is_changed).collect()
        };
        next.operation.plain.is_none()
            && changed(&next)
                .iter()
                .any(|state| self.path.iter().any(|earlier| changed(earlier).contains(state)))
    }

    /// Appends `next` to the path, and gives its bit.
    fn enter(&mut self, next: Move<'a>) -> Sources {
        let (node, source) =
            (self.problem.base.nodes.len() + self.path.len(), 1 << (GIVEN_BITS + self.path.len()));
        for (id, result) in self.results(next).zip(0..) {
            self.values.label(id, Value::Result(node as u16, result), source);
            self.held.push(id);
        }
        self.path.push(next);
        source
    }

    fn leave(&mut self) {
        let last = self.path.pop().expect("a move to take back");
        self.held.truncate(self.held.len() - self.results(last).len());
        self.ends.keep(self.held.len());
    }

    /// Branches on which goal, if any, each held value from `position` on stands for.
    fn claim(&mut self, position: usize, at: Position, visitor: &mut Visitor<'_, '_>) -> Flow {
        let Some(&value) = self.held.get(position) else { return self.descend(at, visitor) };
        for goal in 0..self.claims.len() {
            if self.claims[goal].is_none() && self.reaches(value, goal) {
                self.claims[goal] = Some(value);
                let flow = self.claim(position + 1, self.claimed(at, value), visitor);
                self.claims[goal] = None;
                flow?;
            }
        }
        self.claim(position + 1, at, visitor)
    }

    /// The path as a graph. The goal that is still open, if any, is its last node's.
    fn graph(&self) -> Graph {
        let mut graph = self.problem.base.clone();
        graph.nodes.extend(self.path.iter().map(|Move { operation, args, .. }| {
            let args = args[..operation.leaves.len()].iter().map(|&arg| self.values[arg].name);
            Node { opcode: operation.opcode, args: args.collect(), home: None }
        }));
        let output = |claim: &Option<ValueId>| {
            self.values[claim.or(self.held.last().copied()).expect("a value")].name
        };
        graph.outputs = self.claims.iter().map(output).collect();
        graph
    }

    fn report(&mut self, graph: Graph, visitor: &mut Visitor<'_, '_>) -> Flow {
        self.work += 2000;
        self.charge_work(visitor)?;
        (visitor.visit)(graph, &visitor.meter)
    }

    #[inline]
    fn charge_work(&mut self, visitor: &mut Visitor<'_, '_>) -> Flow {
        Ok(visitor.meter.charge(std::mem::take(&mut self.work))?)
    }
}
