// Draws the ruler, the prompts and one track for each placement. Only the rows in view are drawn.

import { clear, el, layerColour, themeOf } from "./dom.js";
import { startsSlot } from "./models.js";
import { nameOf } from "./session.js";

export const [LABELS, RULER, HEAD, ROW] = [124, 24, 46, 28];
const TAIL = 16;

export class Timeline {
  canvas = el("canvas");
  #extent = el("div", {}, this.canvas);
  element = el("div", { className: "vc-timeline" }, this.#extent);

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => this.draw());
    this.element.addEventListener("scroll", () => session.changed());
  }

  /** Pixels a frame. */
  get scale() {
    return ((this.element.clientWidth - LABELS - TAIL) * this.session.view.zoom) / this.session.settings.length;
  }

  /** The left edge of a frame. @param {number} frame */
  x(frame) {
    return LABELS + frame * this.scale - this.element.scrollLeft;
  }

  /** @param {number} x */
  frameAt(x) {
    return (x - this.x(0)) / this.scale;
  }

  /** The top of a track. The top layer comes first. @param {number} index */
  y(index) {
    return HEAD + (this.session.layout.placements.length - 1 - index) * ROW - this.element.scrollTop;
  }

  /** @param {number} y */
  indexAt(y) {
    return -Math.floor((y - this.y(0)) / ROW);
  }

  /** A bar's left and right edges, never too narrow to take hold of. @param {Point} span @returns {Point} */
  bar([start, stop]) {
    const [left, right] = [this.x(start), this.x(Math.min(stop, this.session.settings.length))];
    const spare = Math.max(0, 12 - (right - left)) / 2;
    return [left - spare, right + spare];
  }

  /** Zooms about a point of the element. @param {number} zoom @param {number} x */
  zoomTo(zoom, x = Math.max(LABELS, this.x(this.session.view.frame))) {
    const frame = this.frameAt(x);
    this.session.view.zoom = Math.max(1, Math.min(zoom, this.session.settings.length / 8));
    this.#resize();
    this.element.scrollLeft += this.x(frame) - x;
    this.session.changed();
  }

  #resize() {
    const { element, session } = this;
    const zoomed = session.view.zoom > 1 ? `${LABELS + TAIL + this.scale * session.settings.length}px` : "";
    Object.assign(this.#extent.style, { width: zoomed, height: `${HEAD + session.layout.placements.length * ROW}px` });
    Object.assign(this.canvas.style, { width: `${element.clientWidth}px`, height: `${element.clientHeight}px` });
  }

  draw() {
    const { element, session } = this;
    if (!element.clientWidth) return;
    this.#resize();
    const [context, theme, width, height] = [
      clear(this.canvas),
      themeOf(element),
      element.clientWidth,
      element.clientHeight,
    ];
    const last = Math.min(this.indexAt(HEAD), session.layout.placements.length - 1);
    const rows = Array.from(
      { length: Math.max(0, last - Math.max(0, this.indexAt(height)) + 1) },
      (_, step) => last - step,
    );
    for (const index of rows) this.#track(context, index, theme);
    context.fillStyle = theme.panel;
    context.fillRect(0, 0, width, HEAD);
    this.#ruler(context, theme);
    this.#prompts(context, theme);
    const playhead = this.x(session.view.frame + 0.5);
    context.fillStyle = theme.accent;
    context.fillRect(playhead - 0.75, 0, 1.5, height);
    diamond(context, playhead, 0, 7);

    context.fillStyle = theme.panel;
    context.fillRect(0, 0, LABELS - 7, height);
    for (const index of rows) this.#label(context, index, theme);
    context.fillStyle = theme.panel;
    context.fillRect(0, 0, LABELS - 7, HEAD);
    context.fillStyle = theme.dim;
    context.fillText(`${session.view.model} slots`, 10, RULER / 2);
    context.fillText("Prompts", 10, (RULER + HEAD) / 2);
    context.fillStyle = theme.line;
    context.fillRect(0, HEAD - 1, width, 1);
  }

  /** @param {CanvasRenderingContext2D} context @param {Theme} theme */
  #ruler(context, theme) {
    const { session, scale } = this;
    const { length, fps, loop } = session.settings;
    const [first, stop] = [
      Math.max(0, Math.floor(this.frameAt(LABELS))),
      Math.min(length, this.frameAt(this.element.clientWidth)),
    ];
    const left = this.x(0);
    context.fillStyle = theme.line;
    for (let frame = first; scale > 1.2 && frame < stop; frame++) {
      const gap = startsSlot(session.view.model, frame) ? 2 : -0.3;
      context.fillRect(left + frame * scale + gap, RULER - 6, scale - gap, 4);
    }
    const unit = session.view.seconds ? fps : 1;
    const wanted = Math.max(1, 52 / scale) / unit;
    const power = 10 ** Math.floor(Math.log10(wanted));
    const step = unit * power * ([1, 2, 5].find((digit) => digit * power >= wanted) ?? 10);
    Object.assign(context, { fillStyle: theme.dim, textAlign: "center" });
    for (let tick = Math.ceil(first / step); tick * step < stop; tick++)
      context.fillText(session.time(tick * step), left + (tick * step + 0.5) * scale, 10);
    if (loop) context.fillText("↺", this.x(length) + TAIL / 2, RULER - 5);
    context.textAlign = "left";
  }

  /** @param {CanvasRenderingContext2D} context @param {Theme} theme */
  #prompts(context, theme) {
    const { session } = this;
    session.layout.prompts.forEach(({ first, last, text }, index) => {
      const [left, right] = this.bar([session.resolve(first), session.resolve(last) + 1]);
      context.save();
      context.beginPath();
      context.roundRect(left + 1, RULER + 2, right - left - 2, HEAD - RULER - 6, 4);
      Object.assign(context, {
        fillStyle: theme.paper,
        strokeStyle: index === session.view.prompt ? theme.accent : theme.line,
      });
      context.fill();
      context.stroke();
      context.clip();
      context.fillStyle = text ? theme.ink : theme.dim;
      context.fillText(text.slice(0, 200) || "Type a prompt", Math.max(left, LABELS) + 7, (RULER + HEAD) / 2 - 0.5);
      context.restore();
    });
  }

  /** @param {CanvasRenderingContext2D} context @param {number} index @param {Theme} theme */
  #track(context, index, theme) {
    const { session } = this;
    const placement = session.layout.placements[index];
    const [top, height] = [this.y(index) + 3, ROW - 6];
    const [left, right] = this.bar(session.span(placement));
    const chosen = session.view.selected.includes(index);
    Object.assign(context, { fillStyle: chosen ? theme.accent : theme.line, globalAlpha: chosen ? 0.12 : 0.4 });
    context.fillRect(0, chosen ? top - 3 : top + ROW - 4, this.element.clientWidth, chosen ? ROW : 1);
    context.globalAlpha = 1;
    context.save();
    context.beginPath();
    context.roundRect(left, top, right - left, height, 4);
    context.fillStyle = layerColour(index, placement.pin === "keys" ? 0.15 : 0.45);
    context.fill();
    context.save();
    context.clip();
    const size = session.info(placement)?.size;
    const pitch = size ? Math.max(14, (height * size[0]) / size[1]) : Infinity;
    const skipped = Math.max(0, Math.floor(-left / pitch));
    const end = session.info(placement)?.length === 1 ? left + 1 : Math.min(right, this.element.clientWidth);
    for (let x = left + (skipped && skipped * pitch); x < end; x += pitch) {
      const picture = session.picture(placement, Math.round(this.frameAt(x)));
      const width = Math.min(pitch, right - left);
      if (picture)
        context.drawImage(picture.image, 0, picture.top, picture.image.width, picture.height, x, top, width, height);
    }
    context.restore();
    Object.assign(context, {
      strokeStyle: session.trouble(placement) ? theme.warn : layerColour(index),
      lineWidth: chosen ? 2 : 1,
    });
    context.stroke();
    context.fillStyle = theme.ink;
    for (const key of placement.keys) diamond(context, this.x(session.resolve(key.frame) + 0.5), top + height / 2, 5);
    context.restore();
  }

  /** @param {CanvasRenderingContext2D} context @param {number} index @param {Theme} theme */
  #label(context, index, theme) {
    const placement = this.session.layout.placements[index];
    const middle = this.y(index) + ROW / 2;
    context.fillStyle = layerColour(index);
    context.fillRect(0, middle - 9, 3, 18);
    const full = `${index + 1}  ${nameOf(placement)}`;
    let shown = full.slice(0, 24);
    while (context.measureText(shown).width > LABELS - 30) shown = shown.slice(0, -1);
    context.fillStyle = this.session.trouble(placement) ? theme.warn : theme.ink;
    context.fillText(shown === full ? full : `${shown}…`, 10, middle);
  }
}

/** @type {(context: CanvasRenderingContext2D, x: number, y: number, radius: number) => void} */
function diamond(context, x, y, radius) {
  context.beginPath();
  for (let corner = 0; corner < 4; corner++)
    context.lineTo(x + radius * Math.cos((corner * Math.PI) / 2), y + radius * Math.sin((corner * Math.PI) / 2));
  context.fill();
}
