// The pack's templates: listed in order, and opened where they can be read.

import { app } from "./app.js";
import { activeWorkflow, untilLoaded } from "./workflows.js";

const READABLE = 0.7; // the host draws no text much below this zoom
const FIRST = "Start here";
const opened = new Set();

/** The host lists them as the disk does. */
export function orderTemplates() {
  const list = app.api.getWorkflowTemplates.bind(app.api);
  const rank = (/** @type {string} */ name) => (name.startsWith(FIRST) ? "" : name);
  app.api.getWorkflowTemplates = async () => {
    /** @type {Record<string, string[]>} */
    const packs = await list();
    for (const [pack, names] of Object.entries(packs))
      if (/videocanvas/i.test(pack)) names.sort((a, b) => rank(a).localeCompare(rank(b)));
    return packs;
  };
}

/** The host fits a whole template on the screen. Ours go back to the view that they were saved with. */
export async function showTemplate() {
  await untilLoaded();
  const { id, extra } = app.rootGraph;
  const view = extra.videocanvas?.view;
  if (!view || opened.has(id)) return;
  opened.add(id);
  if (activeWorkflow().activeState.id === id && !activeWorkflow().isTemporary) return;
  if (app.canvas.ds.scale >= READABLE) return;
  Object.assign(app.canvas.ds, { scale: view.scale, offset: [...view.offset] });
  app.canvas.setDirty(true, true);
}
