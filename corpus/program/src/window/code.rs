//! A window as a fragment in canonical registers, which can be searched once for all its places.

use synth_isa::{Instruction, Live, Machine, Reg};

use crate::{Boundary, Class, Dataflow, Graph, Value};

/// A window's graph as code of its own. Memories and the stack have no register.
#[derive(Clone, Debug)]
pub struct WindowCode {
    /// Its instructions.
    pub code: Vec<Instruction>,
    /// The register of each input of the graph.
    pub inputs: Vec<Option<Reg>>,
    /// The register of each output of the graph.
    pub outputs: Vec<Option<Reg>>,
}

impl WindowCode {
    /// Its outputs, and nothing else.
    pub fn live(&self, machine: &Machine) -> Live {
        Live::of(machine, self.outputs.iter().flatten().copied())
    }
}

impl Dataflow<'_> {
    /// Gives a window's inputs the scratch registers from the second on, which leaves the first for
    /// its result. `None` if the machine cannot hold them all at once.
    pub fn window_code(&self, graph: &Graph) -> Option<WindowCode> {
        let machine = self.machine;
        let mut inputs = Vec::new();
        for (position, &class) in graph.inputs.iter().enumerate() {
            let count = |inputs: &[Class]| inputs.iter().filter(|&&other| other == class).count();
            let earlier = count(&graph.inputs[..position]);
            inputs.push(match class {
                _ if self.is_exclusive(class) && earlier > 0 => return None,
                Class::Register(file) if self.is_exclusive(class) => {
                    Some(machine[file].registers[0])
                }
                Class::Register(file) => {
                    let scratch = &machine[file].scratch;
                    Some(
                        *scratch
                            .get(earlier + usize::from(scratch.len() > count(&graph.inputs)))?,
                    )
                }
                Class::Memory(_) | Class::Stack => None,
            });
        }
        if !self.can_run(graph, &Vec::from_iter(0..graph.nodes.len() as u16)) {
            return None;
        }
        let mut writable: Vec<Reg> =
            machine.files().flat_map(|file| &machine[file].scratch).copied().collect();
        writable.sort_by_key(|&reg| inputs.contains(&Some(reg)));
        let boundary = Boundary { inputs, outputs: vec![None; graph.outputs.len()], writable };
        let (code, outputs) = self.regalloc(graph, &boundary)?;
        Some(WindowCode { code, inputs: boundary.inputs, outputs })
    }

    /// Other `code` for a window, as a graph with the window's inputs and outputs. `None` if it is
    /// the same code, or uses some state that the window does not.
    pub fn replacement(
        &self,
        window: &Graph,
        old: &WindowCode,
        code: &[Instruction],
    ) -> Option<Graph> {
        if code == old.code {
            return None;
        }
        let (mut graph, boundary) = self.lift(code, &old.live(self.machine));
        let input = |location: (&Class, &Option<Reg>)| {
            let position =
                window.inputs.iter().zip(&old.inputs).position(|input| input == location);
            Some(Value::Input(position? as u16))
        };
        let inputs: Vec<Value> =
            graph.inputs.iter().zip(&boundary.inputs).map(input).collect::<Option<_>>()?;
        graph.inputs = window.inputs.clone();
        graph.redirect(
            |value| if let Value::Input(at) = value { inputs[usize::from(at)] } else { value },
        );

        let mut written: Vec<_> = graph.outputs.iter().copied().zip(boundary.outputs).collect();
        let mut output = |(&value, register): (&Value, &Option<Reg>)| {
            let class = window.class(self, value)?;
            let is_it = |&(value, left_in): &(Value, _)| {
                left_in == *register && graph.class(self, value) == Some(class)
            };
            match written.iter().position(is_it) {
                Some(at) => Some(written.swap_remove(at).0),
                None => input((&class, register)),
            }
        };
        graph.outputs =
            window.outputs.iter().zip(&old.outputs).map(&mut output).collect::<Option<_>>()?;
        graph.nodes.iter_mut().for_each(|node| node.home = None);
        written.is_empty().then(|| graph.without_copies(self))
    }
}
