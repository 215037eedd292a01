// The nodes around an editor, in API format. ComfyUI's own export makes some widgets upload or capture.

/** @typedef {Record<string, { class_type: string, inputs: Record<string, any> }>} Prompt */
const [MUTED, BYPASSED] = [2, 4];

/** Past reroutes and bypassed nodes. What comes from outside this graph is a node of no known kind. @type {(node: any, slot: number) => [any, number] | undefined} */
function origin(node, slot) {
  const link = node.getInputLink(slot);
  if (!link) return undefined;
  const source = node.graph.getNodeById(link.origin_id) ?? { id: "outside", inputs: [] };
  if (source.mode === MUTED) return undefined;
  if (source.mode !== BYPASSED && source.type !== "Reroute") return [source, link.origin_slot];
  const through = source.inputs.findIndex(
    (/** @type {any} */ { type }) => type === link.type || source.type === "Reroute",
  );
  return through < 0 ? undefined : origin(source, through);
}

/** @type {(node: any) => string[]} */
export const connectedInputs = (node) =>
  /** @type {any[]} */ (node.inputs).filter((_, slot) => node.graph && origin(node, slot)).map(({ name }) => name);

/** @type {(node: any, prompt: Prompt) => Prompt} */
function withUpstream(node, prompt) {
  if (prompt[node.id]) return prompt;
  const { inputs } = (prompt[node.id] = { class_type: node.comfyClass ?? "", inputs: /** @type {any} */ ({}) });
  for (const { name, value } of node.widgets ?? [])
    if (value !== undefined && !Array.isArray(value)) inputs[name] = value;
  /** @type {any[]} */ (node.inputs).forEach(({ name }, slot) => {
    const [source, output] = origin(node, slot) ?? [];
    if (source && source.type !== "PrimitiveNode") inputs[name] = [String(source.id), output];
    if (source) withUpstream(source, prompt);
  });
  return prompt;
}

/** With the Encode Conditions that its canvas reaches: of two stages, the larger. @type {(editor: any) => { graph: Prompt, encoder: string | null }} */
export function surroundings(editor) {
  const found = /** @type {any[]} */ (editor.graph.nodes)
    .filter(({ comfyClass, mode }) => comfyClass === "EncodeConditions" && ![MUTED, BYPASSED].includes(mode))
    .map((node) => ({ graph: withUpstream(node, {}), encoder: String(node.id) }))
    .filter(({ graph }) => graph[editor.id])
    .sort((a, b) => b.graph[b.encoder].inputs.scale - a.graph[a.encoder].inputs.scale);
  return found[0] ?? { graph: withUpstream(editor, {}), encoder: null };
}

/** The ids of a node and all that it is made from. @type {(prompt: Prompt, id: string) => Set<string>} */
export function upstreamOf(prompt, id) {
  const found = new Set([id]);
  for (const each of found)
    for (const input of Object.values(prompt[each]?.inputs ?? {}))
      if (Array.isArray(input)) found.add(String(input[0]));
  return found;
}
