// Follows each job from the queue to its end, and tells the editors that it came from, in whichever tab they are.

import { addTake, markOf } from "../editor/takes.js";
import { app, CLIP, warn } from "./app.js";
import { upstreamOf } from "./graph.js";
import { MASTER, NODE, seats } from "./seat.js";

/** @typedef {import("../editor/session.js").Session} Session */
/** @typedef {{ prompt: import("./graph.js").Prompt, outputs: Record<string, any>, editors: { id: string, session: Session, mark: string }[] }} Job */

/** @type {Map<string, Job>} */
const jobs = new Map();
/** A short job may report before the request that queued it has been answered. @type {Promise<unknown>} */
let queued = Promise.resolve();

/** @type {(file: { subfolder?: string, filename: string, type: string }) => string} */
const nameOf = ({ subfolder, filename, type }) => `${subfolder ? `${subfolder}/` : ""}${filename} [${type}]`;

/** @type {(prompt: Job["prompt"]) => Job["editors"]} */
const editorsIn = (prompt) =>
  [...seats].flatMap(({ node, editor }) => {
    const isIt = (/** @type {string} */ id) =>
      prompt[id].class_type === NODE &&
      id.split(":").at(-1) === String(node.id) &&
      (MASTER in prompt || prompt[id].inputs.layout === editor?.session.text);
    const id = Object.keys(prompt).find(isIt);
    return id && editor ? [{ id, session: editor.session, mark: markOf(editor.session) }] : [];
  });

/** @type {(job: Job, failure: string) => void} */
function finish({ prompt, outputs, editors }, failure) {
  for (const { id, session, mark } of editors) {
    const made = Object.keys(outputs)
      .filter((node) => upstreamOf(prompt, node).has(id))
      .map((node) => outputs[node]);
    const videos = made.flatMap(({ images }) => images ?? []).filter(({ filename }) => CLIP.test(filename));
    const video = videos.findLast(({ type }) => type === "output") ?? videos.at(-1);
    const files = made.flatMap(({ takes }) => takes ?? []).map(nameOf);
    const inputs = outputs[id]?.videocanvas?.[0] ?? session.lastRun;
    Object.assign(session, { failure, running: session.running - 1, lastRun: inputs });
    if (outputs[MASTER])
      session.notice = `Saved ${nameOf(outputs[MASTER].masters[0]).replace(" [output]", "")} in the output folder.`;
    else if (video && !failure) addTake(session, { video: nameOf(video), files, mark, inputs });
    session.changed();
  }
}

/** The sentences of a refusal by the server. @type {(error: any) => string} */
const refusalOf = (error) =>
  Object.values(error.response?.node_errors ?? {})
    .flatMap(({ class_type, errors }) =>
      errors.map((/** @type {any} */ { message, details }) => `${class_type}: ${details || message}`),
    )
    .join(" ") ||
  (error.response?.error?.message ?? error.message);

export function followRuns() {
  const { api } = app;
  const queuePrompt = api.queuePrompt.bind(api);
  api.queuePrompt = (/** @type {number} */ number, /** @type {any} */ data, /** @type {any[]} */ ...rest) => {
    /** @type {Job} */
    const job = { prompt: data.output, outputs: {}, editors: editorsIn(data.output) };
    for (const { session } of job.editors)
      Object.assign(session, { failure: "", notice: "", running: session.running + 1 }).changed();
    const answer = queuePrompt(number, data, ...rest);
    const noted = answer.then(
      (/** @type {any} */ { prompt_id }) => jobs.set(prompt_id, job),
      (/** @type {unknown} */ error) => finish(job, refusalOf(error)),
    );
    queued = Promise.all([queued, noted]).then(() => undefined);
    return answer;
  };
  /** @type {(type: string, handle: (job: Job, detail: any) => string | undefined) => void} */
  const on = (type, handle) =>
    api.addEventListener(type, async (/** @type {CustomEvent} */ { detail }) => {
      await queued;
      const job = jobs.get(detail.prompt_id);
      const failure = job && handle(job, detail);
      if (job && failure !== undefined && jobs.delete(detail.prompt_id)) finish(job, failure);
    });
  on("executed", (job, { node, output }) => void (job.outputs[node] = output ?? {}));
  on("execution_success", () => "");
  on("execution_interrupted", () => "The run was cancelled. Finished windows are kept.");
  on("execution_error", (_, { exception_message }) => exception_message.trim());
  // The host's dialog puts the sentence under its report.
  api.addEventListener("execution_error", (/** @type {CustomEvent} */ { detail }) => {
    if (detail.exception_type.endsWith("CanvasError")) warn("VideoCanvas", detail.exception_message.trim());
  });
  // Jobs that were taken off the queue, or lost with the server, never end.
  api.addEventListener("status", async (/** @type {CustomEvent} */ { detail }) => {
    if (detail?.exec_info?.queue_remaining !== 0) return;
    const waiting = [...jobs.keys()];
    await new Promise((resume) => setTimeout(resume, 1000));
    const { Running, Pending } = waiting.some((id) => jobs.has(id))
      ? await api.getQueue()
      : { Running: [1], Pending: [] };
    for (const id of Running.length + Pending.length ? [] : waiting) {
      const job = jobs.get(id);
      if (job && jobs.delete(id)) finish(job, "");
    }
  });
}
