// Advice from a node whose run succeeds, but will not give what the canvas shows.

import { app } from "./app.js";

export function showAdvice() {
  app.api.addEventListener("executed", (/** @type {any} */ event) => {
    for (const detail of event.detail.output?.videocanvas_advice ?? [])
      app.extensionManager.toast.add({ severity: "warn", summary: "VideoCanvas", detail, life: 60000 });
  });
}
