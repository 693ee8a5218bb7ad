//! `cargo run --example load RULES.egg [EXPRESSION…]` loads exported rules, checks that each fires
//! on its own left side, and prints the smallest form of each expression.

use std::error::Error;

use egg::{AstSize, EGraph, Extractor, MultiPattern, Pattern, Rewrite, Runner, SymbolLang};

type Rule = Rewrite<SymbolLang, ()>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let text = std::fs::read_to_string(arguments.next().ok_or("which file?")?)?;
    let mut rules = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with(';')) {
        let (name, sides) = line.split_once(": ").ok_or(line)?;
        let (left, right) = sides.split_once(" => ").ok_or(line)?;
        let rule = load(name, left, right)?;
        if !joins(&rule, left, right)? {
            return Err(format!("{name} does not join its sides").into());
        }
        rules.push(rule);
    }
    println!("{} rules", rules.len());
    for expression in arguments {
        let runner =
            Runner::default().with_iter_limit(3).with_expr(&expression.parse()?).run(&rules);
        println!("{}", Extractor::new(&runner.egraph, AstSize).find_best(runner.roots[0]).1);
    }
    Ok(())
}

fn load(name: &str, left: &str, right: &str) -> Result<Rule> {
    Ok(if left.contains(" = ") {
        Rewrite::new(name, left.parse::<MultiPattern<_>>()?, right.parse::<MultiPattern<_>>()?)?
    } else {
        Rewrite::new(name, left.parse::<Pattern<_>>()?, right.parse::<Pattern<_>>()?)?
    })
}

/// Whether one application makes the sides equal, with each variable as a symbol.
fn joins(rule: &Rule, left: &str, right: &str) -> Result<bool> {
    let mut egraph = EGraph::default();
    let mut add = |side: &str| -> Result<Vec<_>> {
        let terms =
            side.split(", ").map(|bound| bound.split_once(" = ").map_or(bound, |parts| parts.1));
        terms.map(|term| Ok(egraph.add_expr(&term.replace('?', "$").parse()?))).collect()
    };
    let (old, new) = (add(left)?, add(right)?);
    egraph.rebuild();
    let matches = rule.search(&egraph);
    rule.apply(&mut egraph, &matches);
    egraph.rebuild();
    Ok(old.iter().zip(new).all(|(&old, new)| egraph.find(old) == egraph.find(new)))
}
