//! The one module that talks to varisat.
//!
//! varisat has no limit of its own. It is given a proof writer that discards what it is
//! sent, counts that as work, and fails when the meter says so.

use std::io;

use smallvec::SmallVec;
use synth_term::budget::{Limit, Meter, Ticks};
use varisat::solver::SolverError;
use varisat::{ExtendFormula, Lit, ProofFormat, Solver};
use varisat_lrat::WriteLrat;

use crate::cnf::{Encoder, Literal};
use crate::config::CONFIG;
use crate::gates::{Gates, Wire};

/// An incremental solver over the wires of one circuit. It is spent once it returns an error.
pub struct Sat<'a> {
    solver: Solver<'a>,
    encoder: Encoder,
    meter: &'a Meter<'a>,
}

impl<'a> Sat<'a> {
    pub fn new(meter: &'a Meter<'a>) -> Self {
        Sat { solver: metered_solver(meter), encoder: Encoder::default(), meter }
    }

    /// Makes `wire` true from now on.
    pub fn assert(&mut self, gates: &Gates, wire: Wire) -> Result<(), Limit> {
        let literal = self.encode(gates, wire)?;
        add_clause(&mut self.solver, &[literal]);
        Ok(())
    }

    /// The value of each gate in some solution with `assumed` true, or `None` if there is none.
    pub fn solve(&mut self, gates: &Gates, assumed: &[Wire]) -> Result<Option<Vec<bool>>, Limit> {
        let assumed = assumed.iter().map(|&wire| self.encode(gates, wire).map(lit));
        let assumed = assumed.collect::<Result<Vec<Lit>, Limit>>()?;
        self.solver.assume(&assumed);
        if !self.solver.solve().map_err(limit_behind)? {
            return Ok(None);
        }
        let mut by_variable = vec![false; gates.all().len() + 1];
        for lit in self.solver.model().expect("a satisfiable formula has a model") {
            by_variable[lit.var().to_dimacs() as usize] = lit.is_positive();
        }
        let value = |index| by_variable[self.encoder.literal(Wire::of(index)) as usize];
        Ok(Some((0..gates.all().len()).map(value).collect()))
    }

    fn encode(&mut self, gates: &Gates, wire: Wire) -> Result<Literal, Limit> {
        let mut allowed = Ok(());
        let literal = self.encoder.encode(gates, wire, |clause| {
            allowed = allowed.and_then(|()| self.meter.charge(CONFIG.ticks_per_clause));
            if allowed.is_ok() {
                add_clause(&mut self.solver, clause);
            }
        });
        allowed.map(|()| literal)
    }
}

/// A refutation of `clauses` in LRAT form; `None` if they have a solution.
pub fn refute(clauses: &[Vec<Literal>], meter: &Meter) -> Result<Option<String>, Limit> {
    let mut lrat = Vec::new();
    let is_satisfiable = {
        let mut writer = WriteLrat::new(&mut lrat, false);
        let mut solver = metered_solver(meter);
        solver.add_proof_processor(&mut writer);
        for clause in clauses {
            meter.charge(CONFIG.ticks_per_clause)?;
            add_clause(&mut solver, clause);
        }
        solver.solve().map_err(limit_behind)?
    };
    Ok((!is_satisfiable).then(|| String::from_utf8(lrat).expect("textual LRAT is ASCII")))
}

fn metered_solver<'a>(meter: &'a Meter) -> Solver<'a> {
    let mut solver = Solver::new();
    solver.write_proof(Metered(meter), ProofFormat::Varisat);
    solver
}

fn lit(literal: Literal) -> Lit {
    Lit::from_dimacs(literal as isize)
}

fn add_clause(solver: &mut Solver, clause: &[Literal]) {
    solver.add_clause(&clause.iter().copied().map(lit).collect::<SmallVec<Lit, 4>>());
}

struct Metered<'a>(&'a Meter<'a>);

impl io::Write for Metered<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .charge(bytes.len() as Ticks * CONFIG.ticks_per_proof_byte)
            .map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn limit_behind(error: SolverError) -> Limit {
    let SolverError::ProofIoError { cause } = error else { panic!("varisat failed: {error}") };
    cause.downcast().expect("only the meter stops the proof writer")
}
