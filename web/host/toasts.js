// Messages in ComfyUI's own corner. Ours go when they are out of date.

import { app } from "./app.js";

const [TITLE, LIFE] = ["VideoCanvas", 60000];
/** @type {{ job?: string, dismiss(): void }[]} */
let shown = [];

/** @param {string} detail @param {string} [job] whose success does not outdate it @param {"error" | "warn"} [severity] */
export function warn(detail, job, severity = "error") {
  const { toast } = app.extensionManager;
  if (toast.dismiss) {
    const id = (severity === "error" ? toast.error : toast.warning)(TITLE, { description: detail, duration: LIFE });
    shown.push({ job, dismiss: () => toast.dismiss(id) });
  } else {
    const message = { severity, summary: TITLE, detail, life: LIFE };
    toast.add(message);
    shown.push({ job, dismiss: () => toast.remove(message) });
  }
}

/** @param {string} [spared] the job whose own messages stay */
export function dismissWarnings(spared) {
  const stays = (/** @type {{ job?: string }} */ { job }) => job !== undefined && job === spared;
  for (const each of shown) if (!stays(each)) each.dismiss();
  shown = shown.filter(stays);
}
