// Keeps each editor up to date with the queue. The server follows the jobs and lists the takes.

import { app, guarded } from "./app.js";
import { lines } from "./lines.js";
import { checkFiles, seats } from "./seat.js";
import { dismissWarnings, warn } from "./toasts.js";
import { workflowId } from "./workflows.js";

/** The server's sentences for each node that it refused. @type {(answer: any) => { isOurs: boolean, text: string }[]} */
const refusalsIn = (answer) =>
  Object.values(answer?.node_errors ?? {}).flatMap(({ class_type, errors }) => {
    const kind = /** @type {any} */ (window).LiteGraph.registered_node_types[class_type];
    return /** @type {any[]} */ (errors).map(({ message, details }) => ({
      isOurs: /^VideoCanvas/.test(kind?.nodeData?.category),
      text: `${kind?.title ?? class_type}: ${details?.replace(/^\w+ - /, "") || message}`,
    }));
  });

/** @type {(workflow: string | undefined, failure: string) => void} */
function tell(workflow, failure) {
  for (const { node, editor } of seats)
    if (editor && workflowId(node) === workflow) Object.assign(editor.session, { failure, notice: "" }).changed();
}

/** A refused job never reaches the queue, and the host keeps the server's advice behind a button. */
function showRefusals() {
  const queuePrompt = app.api.queuePrompt.bind(app.api);
  const show = guarded((/** @type {any} */ data, /** @type {any} */ answer, /** @type {string} */ otherwise) => {
    const refusals = refusalsIn(answer);
    for (const text of new Set(refusals.filter(({ isOurs }) => isOurs).map(({ text }) => text)))
      warn(text, answer.prompt_id);
    const failure = [...new Set(refusals.map(({ text }) => text))].join(" ") || otherwise;
    if (failure) tell(data?.workflow?.id, failure);
  });
  const start = guarded((/** @type {any} */ data) => (dismissWarnings(), tell(data?.workflow?.id, "")));
  app.api.queuePrompt = (/** @type {any[]} */ ...args) => {
    start(args[1]); // before, as a short job may end before its request is answered
    const answer = queuePrompt(...args);
    answer.then(
      (/** @type {any} */ accepted) => show(args[1], accepted, ""),
      (/** @type {any} */ error) => show(args[1], error.response, error.response?.error?.message ?? error.message),
    );
    return answer;
  };
}

export function followRuns() {
  showRefusals();
  // Every client hears of each change in the queue, whoever made it.
  app.api.addEventListener("status", () => {
    for (const seat of seats) seat.listTakes();
    for (const update of lines) update();
  });
  app.api.addEventListener("videocanvas.line", () => lines.forEach((update) => update()));
  setInterval(checkFiles, 500);
  // The user may have moved files meanwhile.
  window.addEventListener("focus", () => seats.forEach((seat) => seat.listTakes()));
  app.api.addEventListener("execution_success", (/** @type {CustomEvent} */ { detail }) =>
    dismissWarnings(detail.prompt_id),
  );
  /** The host repeats the old outputs of cached nodes, though the user may have taken the advice since. @type {string[]} */
  let cached = [];
  app.api.addEventListener("execution_cached", (/** @type {CustomEvent} */ { detail }) => (cached = detail.nodes));
  // From a node whose run succeeds, but will not give what the canvas shows.
  app.api.addEventListener("executed", (/** @type {CustomEvent} */ { detail }) => {
    if (cached.includes(detail.node)) return;
    for (const advice of detail.output?.videocanvas_advice ?? []) warn(advice, detail.prompt_id, "warn");
  });
  // The host's dialog puts the sentence under its report.
  app.api.addEventListener("execution_error", (/** @type {CustomEvent} */ { detail }) => {
    if (detail.exception_type.endsWith("CanvasError")) warn(detail.exception_message.trim());
  });
}
