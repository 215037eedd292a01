// Save Take and Save Master say what they wrote.

import { el } from "../editor/dom.js";
import { follow } from "./app.js";
import { addDisplay } from "./widgets.js";

export const SAVERS = ["VideoCanvasSaveTake", "VideoCanvasSave"];

/** The line is there from the start, as a node that grows would make a step in the host's history. @param {any} node */
export function showSaved(node) {
  const line = el("p", { className: "vc-saved" });
  addDisplay(node, "saved", line, 54).options.getMaxHeight = () => 54;
  follow(node, "onExecuted", (output) => (line.textContent = output?.text?.join(" ") ?? ""));
}
