// Save Take and Save Master say what they wrote.

import { el } from "../editor/dom.js";
import { ask, follow } from "./app.js";
import { addDisplay } from "./widgets.js";
import { workflowId } from "./workflows.js";

export const SAVERS = ["VideoCanvasSaveTake", "VideoCanvasSave"];
/** For each of these nodes that is in a graph, what brings its line up to date. @type {Set<() => void>} */
export const savers = new Set();

/** The line is there from the start, as a node that grows would make a step in the host's history. @param {any} node */
export function showSaved(node) {
  const line = el("p", { className: "vc-saved" });
  addDisplay(node, "saved", line, 54).options.getMaxHeight = () => 54;
  // The host tells a node of its output only if its tab is in front at that moment, so the server is asked.
  const update = async () => {
    const question = JSON.stringify({ workflow: workflowId(node), node: String(node.id) });
    line.textContent = await ask("saved", question).catch(() => line.textContent);
  };
  follow(node, "onAdded", () => (savers.add(update), update()));
  follow(node, "onRemoved", () => savers.delete(update));
}
