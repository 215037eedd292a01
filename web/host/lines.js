// The sampler says what it is about to do, and Save Take and Save Master what they wrote.

import { el } from "../editor/dom.js";
import { ask, follow } from "./app.js";
import { addDisplay } from "./widgets.js";
import { workflowId } from "./workflows.js";

export const WITH_LINE = ["VideoCanvasSampler", "VideoCanvasSaveTake", "VideoCanvasSave"];
/** For each of these nodes that is in a graph, what brings its line up to date. @type {Set<() => void>} */
export const lines = new Set();

/** The line is there from the start, as a node that grows would make a step in the host's history. @param {any} node */
export function addLine(node) {
  const line = el("p", { className: "vc-line" });
  if (node.comfyClass !== WITH_LINE[0]) line.style.wordBreak = "break-all"; // a file's name is one long word
  addDisplay(node, "line", line, 54).options.getMaxHeight = () => 54;
  // The host tells a node of its output only if its tab is in front at that moment, so the server is asked.
  let asked = 0;
  const update = async () => {
    const [turn, question] = [++asked, JSON.stringify({ workflow: workflowId(node), node: String(node.id) })];
    const text = await ask("line", question).catch(() => line.title);
    if (turn === asked) line.title = line.textContent = text; // answers may come out of order
  };
  follow(node, "onAdded", () => (lines.add(update), update()));
  follow(node, "onRemoved", () => lines.delete(update));
}
