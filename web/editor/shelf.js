// The references, which have no place on the stage: a thumbnail for each, and somewhere to drop more.

import { drawPicture } from "./composite.js";
import { el } from "./dom.js";
import { onto, WHOLE } from "./geometry.js";
import { nameOf } from "./scene.js";
import { addFiles, chooseFiles } from "./uploads.js";

const SIDE = 80;

/** @type {(session: import("./session.js").Session) => HTMLElement} */
export function shelf(session) {
  const choose = () => chooseFiles(true, (files) => addFiles(session, files, undefined, "reference"));
  const title = "Who or what appears. Drop pictures, clips or voices here.";
  const tiles = el("div");
  let shown = "";
  session.listeners.push(() => {
    const { placements } = session.layout;
    const indices = [...placements.keys()].filter((index) => placements[index].role === "reference");
    const pictures = indices.map((index) =>
      session.picture(placements[index], session.resolve(placements[index].frame)),
    );
    const state = JSON.stringify([
      indices.map((index) => [index, placements[index].file]),
      pictures,
      session.hand.selected,
    ]);
    if (state === shown) return;
    shown = state;
    const made = indices.map((index, place) => {
      const [picture, name] = [pictures[place], nameOf(placements[index])];
      const canvas = el("canvas", { width: SIDE, height: SIDE });
      if (typeof picture !== "string") {
        const [width, height] = [picture.image.width, picture.height].map(
          (side, _, both) => (side / Math.max(...both)) * SIDE,
        );
        const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        drawPicture(context, picture, WHOLE, onto([(SIDE - width) / 2, (SIDE - height) / 2, width, height]));
      }
      const ariaPressed = String(session.hand.selected.includes(index));
      const onclick = (/** @type {MouseEvent} */ event) => session.pick(session.layout.placements[index], event);
      return el(
        "button",
        { title: name, ariaLabel: name, ariaPressed, onclick },
        typeof picture === "string" ? "♪" : canvas,
      );
    });
    tiles.replaceChildren(...made);
  });
  const more = el("button", { title, ariaLabel: "Add a reference", onclick: choose }, "+ Reference");
  return el("div", { className: "vc-shelf" }, tiles, more);
}
