// Queues only what a master needs, with Save Master in place of the workflow's own outputs.

import { app } from "./app.js";
import { upstreamOf } from "./graph.js";

const MASTER = "master"; // by this id, the server knows that the job makes no take

/** Gives the reason if it cannot. @type {(editor: any, layout: string, settings: object) => Promise<string>} */
export async function queueMaster(editor, layout, settings) {
  const { output, workflow } = await app.graphToPrompt();
  const isOwn = (/** @type {string} */ id) =>
    output[id]?.class_type === editor.comfyClass && id.split(":").at(-1) === String(editor.id);
  const decoder = Object.keys(output)
    .filter((id) => output[id].class_type === "DecodeVideo" && [...upstreamOf(output, id)].some(isOwn))
    .sort((a, b) => upstreamOf(output, b).size - upstreamOf(output, a).size)[0];
  if (!decoder) return "A master needs a Decode Video node after this editor.";
  const inputs = { video: [decoder, 0], filename_prefix: "videocanvas/master", ...settings };
  const needed = Object.fromEntries([...upstreamOf(output, decoder)].map((id) => [id, output[id]]));
  needed[Object.keys(needed).find(isOwn) ?? ""].inputs.layout = layout;
  // A refusal is shown as that of any other run.
  await app.api
    .queuePrompt(0, { output: { ...needed, [MASTER]: { class_type: "VideoCanvasSave", inputs } }, workflow })
    .catch(() => {});
  return "";
}
