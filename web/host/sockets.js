// The editor's patch sockets: there is always one free, and no more.

/** @type {(node: any) => void} */
export function growSockets(node) {
  const number = (/** @type {any} */ { name }) => Number(/^patch_(\d+)$/.exec(name)?.[1] ?? 0);
  const inputs = () => /** @type {any[]} */ (node.inputs);
  const linked = inputs().filter((_, slot) => node.isInputConnected(slot));
  const wanted = Math.max(0, ...linked.map(number)) + 1;
  const size = [...node.size];
  for (const input of inputs().filter((each) => number(each) > wanted)) node.removeInput(inputs().indexOf(input));
  for (let next = 1; next <= wanted; next++) {
    const name = `patch_${next}`;
    if (name in node.constructor.nodeData.input.optional && node.findInputSlot(name) < 0)
      node.addInput(name, "CANVAS_PATCH", { shape: 7 });
  }
  node.setSize(size);
}
