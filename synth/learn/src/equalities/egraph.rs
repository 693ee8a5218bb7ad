//! Every expression up to a size, as an operator over classes of smaller ones, and which of
//! them the known equalities join. Nothing is ever added by an equality, so there is no
//! saturation to run away.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use synth_isa::OpcodeId;

/// Classes of expressions that test equal. The first are the variables.
pub(super) type Classes = SmallVec<usize, 2>;

/// The class that each variable stands for.
type Binding = [Option<usize>; 8];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Tree {
    Variable(usize),
    Apply(OpcodeId, Vec<Tree>),
}

struct ENode {
    /// `None` for a variable.
    opcode: Option<OpcodeId>,
    children: Classes,
    class: usize,
}

#[derive(Default)]
struct Class {
    /// Its nodes, the smallest first.
    nodes: Vec<usize>,
    /// The node that all others must be joined to.
    anchor: Option<usize>,
}

pub(super) struct EGraph {
    nodes: Vec<ENode>,
    index: FxHashMap<(OpcodeId, Classes), usize>,
    by_opcode: FxHashMap<OpcodeId, Vec<usize>>,
    classes: Vec<Class>,
    /// Where the classes of each size start.
    sizes: Vec<usize>,
    /// The nodes before this one are of smaller sizes, and are joined with all of their class.
    settled: usize,
    joined: UnionFind<u32>,
}

impl Tree {
    /// The variables of all, as they first occur.
    pub fn variables_of(trees: &[&Tree]) -> Vec<usize> {
        let mut variables = Vec::new();
        let mut pending: Vec<&Tree> = trees.iter().rev().copied().collect();
        while let Some(tree) = pending.pop() {
            match tree {
                Tree::Variable(variable) => {
                    variables.extend((!variables.contains(variable)).then_some(*variable))
                }
                Tree::Apply(_, children) => pending.extend(children.iter().rev()),
            }
        }
        variables
    }

    pub fn variables(&self) -> Vec<usize> {
        Tree::variables_of(&[self])
    }
}

impl EGraph {
    pub fn new(variables: usize) -> Self {
        EGraph {
            nodes: (0..variables)
                .map(|class| ENode { opcode: None, children: Classes::new(), class })
                .collect(),
            index: FxHashMap::default(),
            by_opcode: FxHashMap::default(),
            classes: (0..variables)
                .map(|node| Class { nodes: vec![node], anchor: Some(node) })
                .collect(),
            sizes: vec![0],
            settled: 0,
            joined: UnionFind::new(variables),
        }
    }

    /// Closes the size so far, and returns the number of the next node.
    pub fn start_size(&mut self) -> usize {
        for class in &mut self.classes {
            for &node in &class.nodes {
                self.joined.union(class.nodes[0] as u32, node as u32);
            }
            class.anchor = class.anchor.or(class.nodes.first().copied());
        }
        self.sizes.push(self.classes.len());
        self.settled = self.nodes.len();
        self.settled
    }

    /// Every choice of `arity` classes whose sizes add up to `total`.
    pub fn operands(&self, arity: usize, total: usize) -> Vec<Classes> {
        if arity == 0 {
            return Vec::from_iter((total == 0).then(Classes::new));
        }
        let mut choices = Vec::new();
        for last in 0..=total {
            for rest in self.operands(arity - 1, total - last) {
                choices.extend(
                    (self.sizes[last]..self.sizes[last + 1])
                        .map(|class| rest.iter().copied().chain([class]).collect()),
                );
            }
        }
        choices
    }

    /// `class` is a known one, or the next.
    pub fn add(&mut self, opcode: OpcodeId, children: Classes, class: usize) {
        let node = self.joined.new_set() as usize;
        self.classes.resize_with(self.classes.len().max(class + 1), Class::default);
        self.classes[class].nodes.push(node);
        self.by_opcode.entry(opcode).or_default().push(node);
        self.index.insert((opcode, children.clone()), node);
        self.nodes.push(ENode { opcode: Some(opcode), children, class });
    }

    pub fn tree(&self, node: usize) -> Tree {
        let ENode { opcode, children, class } = &self.nodes[node];
        let child = |&class: &usize| self.tree(self.classes[class].nodes[0]);
        opcode.map_or(Tree::Variable(*class), |opcode| {
            Tree::Apply(opcode, children.iter().map(child).collect())
        })
    }

    /// The nodes from `first` on that share a class, those with most variables first.
    pub fn strays(&self, first: usize) -> Vec<(usize, Tree)> {
        let is_stray = |&node: &usize| {
            let class = &self.classes[self.nodes[node].class];
            class.nodes.iter().any(|&other| !self.are_joined(node, other))
        };
        let strays = (first..self.nodes.len()).filter(is_stray);
        let mut strays: Vec<(usize, Tree)> = strays.map(|node| (node, self.tree(node))).collect();
        strays.sort_by_cached_key(|(_, tree)| std::cmp::Reverse(tree.variables().len()));
        strays
    }

    pub fn class(&self, node: usize) -> usize {
        self.nodes[node].class
    }

    pub fn anchor(&self, node: usize) -> Option<usize> {
        self.classes[self.nodes[node].class].anchor
    }

    pub fn set_anchor(&mut self, node: usize) {
        self.classes[self.nodes[node].class].anchor = Some(node);
    }

    pub fn are_joined(&self, a: usize, b: usize) -> bool {
        self.joined.equiv(a as u32, b as u32)
    }

    /// Joins the two sides of every instance of an equality that has both here.
    pub fn apply(&mut self, left: &Tree, right: &Tree) {
        let Tree::Apply(opcode, children) = left else { return };
        let roots = self
            .by_opcode
            .get(opcode)
            .map_or(&[][..], |nodes| &nodes[nodes.partition_point(|&node| node < self.settled)..]);
        let mut pairs = Vec::new();
        for &root in roots {
            let goals: SmallVec<_, 8> =
                children.iter().zip(self.nodes[root].children.iter().copied()).collect();
            self.bind(&goals, Binding::default(), &mut |binding| {
                pairs.extend(self.find(right, binding).map(|other| (root, other)))
            });
        }
        pairs.into_iter().for_each(|(a, b)| _ = self.joined.union(a as u32, b as u32));
    }

    /// Calls `found` with each way to make every tree one of its class.
    fn bind(
        &self,
        goals: &[(&Tree, usize)],
        mut binding: Binding,
        found: &mut impl FnMut(&Binding),
    ) {
        match goals.split_last() {
            None => found(&binding),
            Some((&(&Tree::Variable(variable), class), rest)) => {
                if *binding[variable].get_or_insert(class) == class {
                    self.bind(rest, binding, found);
                }
            }
            Some((&(Tree::Apply(opcode, children), class), rest)) => {
                let settled =
                    self.classes[class].nodes.iter().take_while(|&&node| node < self.settled);
                let nodes = settled.map(|&node| &self.nodes[node]);
                for node in nodes.filter(|node| node.opcode == Some(*opcode)) {
                    let more = children.iter().zip(node.children.iter().copied());
                    let goals: SmallVec<_, 8> = rest.iter().copied().chain(more).collect();
                    self.bind(&goals, binding, found);
                }
            }
        }
    }

    /// The node of an expression, if it is here. A variable that is not bound stands for itself.
    fn find(&self, tree: &Tree, binding: &Binding) -> Option<usize> {
        match tree {
            Tree::Variable(variable) => {
                Some(self.classes[binding[*variable].unwrap_or(*variable)].nodes[0])
            }
            Tree::Apply(opcode, children) => {
                let class = |child| {
                    let node = self.find(child, binding).filter(|&node| node < self.settled)?;
                    Some(self.nodes[node].class)
                };
                let classes = children.iter().map(class).collect::<Option<_>>()?;
                self.index.get(&(*opcode, classes)).copied()
            }
        }
    }
}
