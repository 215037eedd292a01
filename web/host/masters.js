// Queues a saved take through the workflow's own Decode Video, with Save Master in place of its outputs.

import { app } from "./app.js";
import { upstreamOf } from "./graph.js";

const MASTER = "master"; // by this id, the server knows that the job makes no take
const TAKE = "master_take";

/** Gives the reason if it cannot. @type {(editor: any, file: string | null, settings: object) => Promise<string>} */
export async function queueMaster(editor, file, settings) {
  const { output, workflow } = await app.graphToPrompt();
  const isOwn = (/** @type {string} */ id) =>
    output[id]?.class_type === editor.comfyClass && id.split(":").at(-1) === String(editor.id);
  const decoder = Object.keys(output)
    .filter((id) => output[id].class_type === "DecodeVideo" && [...upstreamOf(output, id)].some(isOwn))
    .sort((a, b) => upstreamOf(output, b).size - upstreamOf(output, a).size)[0];
  if (!decoder) return "A master needs a Decode Video node after this editor.";
  const saved = Object.values(output).flatMap((node) =>
    node.class_type === "VideoCanvasSaveTake" ? String(node.inputs.latent) : [],
  );
  if (!file || (saved.length && !saved.includes(String(output[decoder].inputs.latent))))
    return "A master is made from a saved take. Put a Save Take node after the last sampler, and run again.";
  // The sampler does not run, but with it in the job, the host keeps its models and its result.
  const job = Object.fromEntries([...upstreamOf(output, decoder)].map((id) => [id, output[id]]));
  job[TAKE] = { class_type: "VideoCanvasLoadTake", inputs: { file } };
  job[decoder].inputs.latent = [TAKE, 0];
  const inputs = { video: [decoder, 0], filename_prefix: "videocanvas/master", ...settings };
  job[MASTER] = { class_type: "VideoCanvasSave", inputs };
  // A refusal is shown as that of any other run.
  await app.api.queuePrompt(0, { output: job, workflow }).catch(() => {});
  return "";
}
