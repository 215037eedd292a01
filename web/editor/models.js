// Each model family's grid, as the server states it.

/** @typedef {{ token: number, stride: number, period: number | null, unitsPerFrame: number, fps: number | null }} Grid */

/** @type {Record<string, Grid>} */
export const MODELS = await (await fetch(new URL("../../../videocanvas/families", import.meta.url))).json();

/** Whether a latent's slot begins at this frame. @type {(model: string, frame: number) => boolean} */
export function startsSlot(model, frame) {
  const within = frame % (MODELS[model].period ?? Infinity);
  return within === 0 || within % MODELS[model].stride === 1;
}

/** Where a frame sits on the model's time axis. @type {(model: string, frame: number, fps: number) => number} */
export const positionOf = (model, frame, fps) =>
  (frame * MODELS[model].unitsPerFrame * (MODELS[model].fps ?? fps)) / fps;
