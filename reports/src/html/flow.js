// Draws a dataflow graph in layers, from its inputs at the top to its outputs at the bottom.

const [CHARACTER, HEIGHT, GAP, PITCH] = [7.3, 22, 14, 44];

/** `nodes` are [mnemonic, wires] and `outputs` are [name, wire]. A wire is the number of a
 * node, the name of an input, or a constant's text in a list. */
function drawFlow([nodes, outputs]) {
  const boxes = layOut(toBoxes(nodes, outputs));
  const width = Math.max(60, ...boxes.map((box) => box.x + box.width / 2 + 1));
  const height = Math.max(0, ...boxes.map((box) => box.y)) + HEIGHT + 1;
  const picture = shape("svg", { width, height, role: "img", "aria-label": describe(nodes, outputs) });
  for (const box of boxes) {
    box.sources.forEach((source, position) => {
      const x = box.x + box.width * ((position + 1) / (box.sources.length + 1) - 0.5);
      const [top, middle] = [source.y + HEIGHT, box.y - (PITCH - HEIGHT) / 2];
      const d = `M${source.x},${source.y}V${top}C${source.x},${middle} ${x},${middle} ${x},${box.y}`;
      picture.append(shape("path", { d }));
    });
  }
  for (const { kind, label, x, y, width } of boxes.filter((box) => box.kind !== "bend")) {
    const rx = kind === "operation" ? 3 : HEIGHT / 2;
    const frame = shape("rect", { x: x - width / 2, y, width, height: HEIGHT, rx });
    picture.append(shape("g", { class: kind }, frame, shape("text", { x, y: y + HEIGHT / 2 }, label)));
  }
  return picture;
}

/** An edge that passes a layer gets a bend there, so that it crosses no box. */
function toBoxes(nodes, outputs) {
  const [boxes, operations, inputs] = [[], [], new Map()];
  const add = (kind, label, layer, sources = []) => {
    const width = kind === "bend" ? 0 : Math.max(34, label.length * CHARACTER + 16);
    boxes.push({ kind, label, layer, sources, width });
    return boxes.at(-1);
  };
  const reach = (wire, layer) => {
    if (Array.isArray(wire)) return add("constant", wire[0], layer);
    if (typeof wire === "string" && !inputs.has(wire)) inputs.set(wire, add("input", wire, 0));
    let box = typeof wire === "string" ? inputs.get(wire) : operations[wire];
    while (box.layer < layer) box = box.bend ??= add("bend", "", box.layer + 1, [box]);
    return box;
  };
  for (const [mnemonic, wires] of nodes) {
    const above = Math.max(0, ...wires.filter(Number.isInteger).map((node) => operations[node].layer));
    operations.push(add("operation", mnemonic, above + 1, wires.map((wire) => reach(wire, above))));
  }
  const last = Math.max(0, ...operations.map((box) => box.layer));
  for (const [name, wire] of outputs) add("output", name, last + 1, [reach(wire, last)]);
  return boxes;
}

/** From the bottom up, each box goes as near as there is room to the places that use it. */
function layOut(boxes) {
  const layers = [];
  for (const box of boxes) (layers[box.layer] ??= []).push(Object.assign(box, { wishes: [] }));
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
  for (const layer of layers.filter(Boolean).reverse()) {
    layer.sort((a, b) => mean(a.wishes) - mean(b.wishes));
    let edge = -Infinity;
    for (const box of layer) {
      box.x = Math.max(mean(box.wishes), edge + GAP + box.width / 2);
      edge = box.x + box.width / 2;
    }
    const drift = mean(layer.map((box) => box.x - mean(box.wishes)));
    for (const box of layer) {
      box.x -= drift;
      box.sources.forEach((source, position) => {
        source.wishes.push(box.x + (position - (box.sources.length - 1) / 2) * GAP);
      });
    }
  }
  const left = Math.min(...boxes.map((box) => box.x - box.width / 2)) - 1;
  const top = Math.min(...boxes.map((box) => box.layer));
  return boxes.map((box) => Object.assign(box, { x: box.x - left, y: 1 + (box.layer - top) * PITCH }));
}

/** The graph in words, for a screen reader. */
function describe(nodes, outputs) {
  const name = (wire) => (Number.isInteger(wire) ? `step ${wire + 1}` : String(wire));
  const steps = nodes.map(([mnemonic, wires], node) => `${name(node)}: ${mnemonic} ${wires.map(name).join(", ")}`);
  return [...steps, ...outputs.map(([place, wire]) => `${place} gets ${name(wire)}`)].join("; ");
}

function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
