// Errors in ComfyUI's own corner. Ours go when they are out of date.

import { app } from "./app.js";

/** @type {(() => void)[]} */
const dismissals = [];

/** @param {string} detail */
export function warn(detail) {
  const { toast } = app.extensionManager;
  const [summary, life] = ["VideoCanvas", 30000];
  if (toast.dismiss) {
    const id = toast.error(summary, { description: detail, duration: life });
    dismissals.push(() => toast.dismiss(id));
  } else {
    const message = { severity: "error", summary, detail, life };
    toast.add(message);
    dismissals.push(() => toast.remove(message));
  }
}

export const dismissWarnings = () => dismissals.splice(0).forEach((dismiss) => dismiss());
