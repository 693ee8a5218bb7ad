//! The two sides of a rewrite as the graphs that reports draw and export.

use synth_isa::{Claim, Instruction, Live, Reg};
use synth_program::{Class, Dataflow, MAX_BLOCK, Slot, Value};
use synth_reports::{Flow, FlowWire};

/// Before and after. `None` if the code is too long for a graph.
pub(super) fn flows(dataflow: &Dataflow<'_>, claim: &Claim) -> Option<[Flow; 2]> {
    if claim.before.len().max(claim.after.len()) > MAX_BLOCK {
        return None;
    }

    let mut sides = [&claim.before, &claim.after].map(|code| flow(dataflow, code, &claim.live));
    let mut places: Vec<String> =
        sides.iter().flat_map(|side| &side.outputs).map(|(name, _)| name.clone()).collect();
    places.sort();
    places.dedup();
    for side in &mut sides {
        let output = |place: &String| {
            let written = side.outputs.iter().find(|(name, _)| name == place).cloned();
            written.unwrap_or_else(|| (place.clone(), FlowWire::Input(place.clone())))
        };
        side.outputs = places.iter().map(output).collect();
    }
    Some(sides)
}

fn flow(dataflow: &Dataflow<'_>, code: &[Instruction], live: &Live) -> Flow {
    let machine = dataflow.machine;
    let (graph, boundary) = dataflow.lift(code, live);
    let place = |value, register: Option<Reg>| match (register, graph.class(dataflow, value)) {
        (Some(register), _) => machine[register].name.clone(),
        (None, Some(Class::Memory(memory))) => machine[memory].name.clone(),
        (None, _) => "stack".into(),
    };
    let wire = |value, slot: Option<Slot>| match (value, slot) {
        (Value::Input(input), _) => {
            FlowWire::Input(place(value, boundary.inputs[usize::from(input)]))
        }
        (Value::Result(node, result), _) => FlowWire::Result(node.into(), result),
        (Value::Zero(file), _) => FlowWire::Fixed(place(value, machine[file].zero)),
        (Value::Immediate(index), Some(Slot::Immediate(kind, _))) => {
            FlowWire::Immediate(graph.immediates[usize::from(index)].clone(), kind)
        }
        (Value::Immediate(_), _) => unreachable!("an immediate is only ever in its own slot"),
    };
    let nodes = graph.nodes.iter().map(|node| {
        let args = node.args.iter().zip(&dataflow.signature(node.opcode).args);
        (node.opcode, args.map(|(&arg, &(_, slot))| wire(arg, Some(slot))).collect())
    });
    let outputs = graph.outputs.iter().zip(&boundary.outputs);
    Flow {
        nodes: nodes.collect(),
        outputs: outputs.map(|(&value, &at)| (place(value, at), wire(value, None))).collect(),
    }
}
