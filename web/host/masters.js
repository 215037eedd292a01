// Queues a saved take through the nodes that made its video, and into Save Master.

import { app } from "./app.js";
import { upstreamOf } from "./graph.js";

const MASTER = "master"; // by this id, the server knows that the job makes no take

/** For a take with no record of its nodes, today's Decode Video stands in. @type {(editor: any, output: any, file: string) => any} */
function throughDecoder(editor, output, file) {
  const isOwn = (/** @type {string} */ id) =>
    output[id]?.class_type === editor.comfyClass && id.split(":").at(-1) === String(editor.id);
  const decoder = Object.keys(output)
    .filter((id) => output[id].class_type === "DecodeVideo" && [...upstreamOf(output, id)].some(isOwn))
    .sort((a, b) => upstreamOf(output, b).size - upstreamOf(output, a).size)[0];
  return (
    decoder && {
      master_take: { class_type: "VideoCanvasLoadTake", inputs: { file } },
      master_decoder: { ...output[decoder], inputs: { ...output[decoder].inputs, latent: ["master_take", 0] } },
      [MASTER]: { class_type: "VideoCanvasSave", inputs: { video: ["master_decoder", 0] } },
    }
  );
}

/** Gives the reason if it cannot. @type {(editor: any, take: Take | undefined, settings: object) => Promise<string>} */
export async function queueMaster(editor, take, settings) {
  const { output, workflow } = await app.graphToPrompt();
  const nodes = structuredClone(take?.delivery) ?? (take?.final && throughDecoder(editor, output, take.final));
  if (!nodes)
    return "A master is made from a saved take. Give Save Take and Decode Video the same latent, and run again.";
  Object.assign(nodes[MASTER].inputs, { filename_prefix: "videocanvas/master" }, settings);
  // The workflow does not run, but with it in the job, the host keeps its models and its results.
  const job = { output: { ...output, ...nodes }, workflow };
  // A refusal is shown as that of any other run.
  await app.api.queuePrompt(0, job, { partialExecutionTargets: [MASTER] }).catch(() => {});
  return "";
}
