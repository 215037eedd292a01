// Which workflow a node belongs to, and which workflow another was copied from.

import { app } from "./app.js";

const store = () => app.extensionManager.workflow;
export const activeWorkflow = () => store().activeWorkflow;

/** Later front ends keep a graph for each tab. Earlier ones have one, and build it again for each change of tab. */
const tabsKeepGraphs = () => "graph" in (activeWorkflow() ?? {});

/** With one graph, a loading workflow's nodes exist while the active workflow is still the one before. */
export async function untilLoaded() {
  do await new Promise(requestAnimationFrame);
  while (!activeWorkflow() || activeWorkflow().changeTracker?.constructor.isLoadingGraph);
}

/** What stands for a node's tab, once it is loaded. @type {(node: any) => object} */
export const tabOf = (node) => (tabsKeepGraphs() ? node.graph.rootGraph : activeWorkflow());

/** A node's open workflow, unless that is still loading. @type {(node: any) => any} */
export const workflowOf = (node) =>
  tabsKeepGraphs()
    ? /** @type {any[]} */ (store().openWorkflows).find((each) => each?.graph === node.graph.rootGraph)
    : activeWorkflow();

/** @type {(workflow: any) => string | null} */
export const fileOf = (workflow) => (workflow.isTemporary ? null : workflow.path);

/** The id that a workflow is saved and queued with. @type {(node: any) => string} */
export const workflowId = (node) => node.graph.rootGraph.id;

/** @type {(node: any) => boolean} */
export const isInFront = (node) => node.graph?.rootGraph === app.rootGraph;

/** The graphs that have changed behind another tab, where the host records nothing. */
const unrecorded = new WeakSet();

/** Makes what has just changed in a node one step of ComfyUI's own history, which marks its workflow as changed. @param {any} node */
export function record(node) {
  unrecorded.add(node.graph.rootGraph);
  recordFront();
}

export function recordFront() {
  if (!unrecorded.delete(app.rootGraph)) return;
  // Nothing may come between the two: until the second, the host records no change at all, and saves an old workflow.
  app.canvas.emitBeforeChange();
  app.canvas.emitAfterChange();
}

/** The id of the workflow that each copy was made from. @type {Map<string, string>} */
export const originals = new Map();
/** The ids of those that Save As or Duplicate has just made. @type {Set<string>} */
export const copies = new Set();
/** @type {string | undefined} */
let original;

/** @type {(workflow: any) => string} */
const contentOf = (workflow) =>
  JSON.stringify(
    [workflow, ...(workflow.definitions?.subgraphs ?? [])].map(({ nodes }) =>
      /** @type {any[] | undefined} */ (nodes)?.map(({ id, type, widgets_values }) => [id, type, widgets_values]),
    ),
  );

/** Save As and Duplicate load the active workflow under an id that no tab has. @param {any} incoming */
export function beforeLoading(incoming) {
  const current = activeWorkflow()?.activeState;
  const isOpen = /** @type {any[]} */ (store().openWorkflows).some((each) => each?.activeState?.id === incoming.id);
  const isCopy = incoming.id && current && !isOpen && contentOf(current) === contentOf(incoming);
  if (isCopy) copies.add(incoming.id);
  original = isCopy ? current.id : incoming.id;
}

/** The host also gives a new id to a workflow whose own is in use in another tab. @param {any} graph */
export function afterLoading(graph) {
  if (original && original !== graph.id) originals.set(graph.id, original);
  original = undefined; // a workflow in API format is loaded with no call before
}
