// Queues a saved take through a copy of the workflow's Decode Video, and into Save Master.

import { app } from "./app.js";
import { upstreamOf } from "./graph.js";

const MASTER = "master"; // by this id, the server knows that the job makes no take
const [TAKE, DECODER] = ["master_take", "master_decoder"];

/** Gives the reason if it cannot. @type {(editor: any, file: string | null, settings: object) => Promise<string>} */
export async function queueMaster(editor, file, settings) {
  const { output, workflow } = await app.graphToPrompt();
  const isOwn = (/** @type {string} */ id) =>
    output[id]?.class_type === editor.comfyClass && id.split(":").at(-1) === String(editor.id);
  const decoder = Object.keys(output)
    .filter((id) => output[id].class_type === "DecodeVideo" && [...upstreamOf(output, id)].some(isOwn))
    .sort((a, b) => upstreamOf(output, b).size - upstreamOf(output, a).size)[0];
  if (!decoder) return "A master needs a Decode Video node after this editor.";
  if (!file)
    return "A master is made from a saved take. Give a Save Take node the latent that Decode Video gets, and run again.";
  const inputs = { video: [DECODER, 0], filename_prefix: "videocanvas/master", ...settings };
  // The workflow does not run, but with it in the job, the host keeps its models and its results.
  const job = {
    ...output,
    [TAKE]: { class_type: "VideoCanvasLoadTake", inputs: { file } },
    [DECODER]: { ...output[decoder], inputs: { ...output[decoder].inputs, latent: [TAKE, 0] } },
    [MASTER]: { class_type: "VideoCanvasSave", inputs },
  };
  // A refusal is shown as that of any other run.
  await app.api.queuePrompt(0, { output: job, workflow }, { partialExecutionTargets: [MASTER] }).catch(() => {});
  return "";
}
