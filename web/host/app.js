// ComfyUI's front end, which has few types for what a node pack uses.

// @ts-expect-error: served by ComfyUI
import { app as served } from "../../../scripts/app.js";

/** @type {any} */
export const app = served;

/** @type {Fetch} */
export const fetchApi = (route, options) => app.api.fetchApi(route, options);

export const CLIP = /\.(mp4|m4v|mov|webm|mkv)$/i;

export const activeWorkflow = () => app.extensionManager.workflow.activeWorkflow;

/** While a graph loads, its nodes exist already, but the active workflow is still the one before. */
export const isLoading = () =>
  Boolean(app.configuringGraph || activeWorkflow()?.changeTracker?.constructor.isLoadingGraph);

export async function untilLoaded() {
  do await new Promise(requestAnimationFrame);
  while (isLoading());
}

/** As one step of ComfyUI's own history, which also marks the workflow as changed. @param {() => void} change */
export function recorded(change = () => {}) {
  app.canvas.emitBeforeChange();
  change();
  app.canvas.emitAfterChange();
}

/** @type {(summary: string, detail?: string) => void} */
export const warn = (summary, detail) =>
  app.extensionManager.toast.add({ severity: "error", summary, detail, life: 30000 });

/** Calls `after` whenever a method has run. @type {(object: any, name: string, after: (...args: any[]) => void) => void} */
export function follow(object, name, after) {
  const before = object[name];
  object[name] = (/** @type {any[]} */ ...args) => {
    const result = before?.apply(object, args);
    after(...args);
    return result;
  };
}
