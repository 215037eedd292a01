// Draws the canvas at the playhead.

import { clear, el, layerColour, themeOf } from "./dom.js";
import { apply, boxMatrix, corners, fitted, multiply, onto } from "./geometry.js";
import { MODELS } from "./models.js";
import { nameOf } from "./session.js";

const MARGIN = 26;
/** In a box's unit square. @type {Point[]} */
export const HANDLES = [0, 0.5, 1].flatMap((y) =>
  [0, 0.5, 1].flatMap((x) => (x === 0.5 && y === 0.5 ? [] : [/** @type {Point} */ ([x, y])])),
);

export class Stage {
  element = el("canvas", { className: "vc-stage" });
  /** The composed frame alone, transparent where it is unknown. */
  content = el("canvas");
  /** Where the canvas lies on the element. @type {Rect} */
  frame = [0, 0, 1, 1];
  /** The lines that a drag has snapped to, across and down. @type {(number | undefined)[]} */
  guides = [];

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => this.draw());
  }

  /** A placement's box on the element. @param {Placement} placement */
  matrix(placement, frame = this.session.view.frame) {
    return multiply(onto(this.frame), boxMatrix(this.session.box(placement, frame), this.session.aspect));
  }

  /** Where the rotation handle is. @param {Placement} placement @returns {Point} */
  knob(placement) {
    const [x, y] = apply(this.matrix(placement), [0.5, 0]);
    const angle = (this.session.box(placement).rotation * Math.PI) / 180;
    return [x + 17 * Math.sin(angle), y - 17 * Math.cos(angle)];
  }

  draw() {
    const { element, session } = this;
    if (!element.clientWidth) return;
    const width = Math.max(
      8,
      Math.min(element.clientWidth - 2 * MARGIN, (element.clientHeight - 2 * MARGIN) * session.aspect),
    );
    const height = width / session.aspect;
    this.frame = [
      Math.round((element.clientWidth - width) / 2),
      Math.round((element.clientHeight - height) / 2),
      width,
      height,
    ];
    const [context, theme] = [clear(element), themeOf(element)];
    const { view, layout } = session;
    const showing = layout.placements.filter((placement) => session.shows(placement));
    this.#unknown(context, theme);
    if (view.onion && !view.showResult) this.#onionSkin(context);
    this.#compose(showing, context.getTransform().a);
    context.drawImage(this.content, ...this.frame);
    if (view.grid) this.#tokenGrid(context, theme);
    for (const placement of showing) this.#outline(context, placement, theme);
    for (const placement of session.selection) this.#selected(context, placement, theme);
    const [across, down] = this.guides;
    context.fillStyle = theme.warn;
    if (across !== undefined) context.fillRect(this.frame[0] + across * width - 0.5, 0, 1, element.clientHeight);
    if (down !== undefined) context.fillRect(0, this.frame[1] + down * height - 0.5, element.clientWidth, 1);
  }

  /** Hatching marks what the model will invent. @param {CanvasRenderingContext2D} context @param {Theme} theme */
  #unknown(context, theme) {
    const [x, y, width, height] = this.frame;
    context.save();
    context.beginPath();
    context.rect(x, y, width, height);
    Object.assign(context, { fillStyle: theme.panel, strokeStyle: theme.line });
    context.fill();
    context.stroke();
    context.clip();
    context.beginPath();
    for (let offset = -height; offset < width; offset += 12) {
      context.moveTo(x + offset, y + height);
      context.lineTo(x + offset + height, y);
    }
    context.globalAlpha = 0.55;
    context.stroke();
    context.restore();
  }

  /** @param {Placement[]} showing @param {number} density */
  #compose(showing, density) {
    const { content, session } = this;
    const [width, height] = [this.frame[2], this.frame[3]].map((side) => Math.max(1, Math.round(side * density)));
    if (content.width !== width || content.height !== height) Object.assign(content, { width, height });
    const context = /** @type {CanvasRenderingContext2D} */ (content.getContext("2d"));
    context.reset();
    const { showResult, result, frame } = session.view;
    const backdrop = showResult && result ? { file: result } : session.base && { token: session.base.token };
    const picture = backdrop && session.media.picture(backdrop, session.settings.fps, frame);
    if (picture)
      context.drawImage(picture.image, 0, picture.top, picture.image.width, picture.height, 0, 0, width, height);
    for (const placement of showResult ? [] : showing.filter(({ strength }) => strength > 0)) {
      context.globalCompositeOperation = placement.erases ? "destination-out" : "source-over";
      this.#paint(context, placement, frame, [0, 0, width, height]);
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Placement} placement @param {number} frame @param {Rect} target */
  #paint(context, placement, frame, target) {
    const { session } = this;
    const [picture, info] = [session.picture(placement, frame), session.info(placement)];
    if (!picture || !info) return;
    const box = session.box(placement, frame);
    const { shown, filled } = fitted(placement, info.size, box, session.aspect);
    const [across, down] = [picture.image.width, picture.height];
    context.save();
    context.transform(...multiply(onto(target), multiply(boxMatrix(box, session.aspect), onto(filled))));
    context.drawImage(
      picture.image,
      shown[0] * across,
      picture.top + shown[1] * down,
      shown[2] * across,
      shown[3] * down,
      0,
      0,
      1,
      1,
    );
    context.restore();
  }

  /** The nearest keys before and after the playhead, faintly. @param {CanvasRenderingContext2D} context */
  #onionSkin(context) {
    const { session } = this;
    const marks = session.layout.placements.flatMap((placement) =>
      [...new Set([...session.path(placement).map((key) => key.frame), session.span(placement)[1] - 1])]
        .filter(() => placement.keys.length || !session.shows(placement))
        .map((frame) => ({ placement, frame, offset: frame - session.view.frame })),
    );
    const offsets = marks.map(({ offset }) => offset);
    const nearest = [
      Math.max(...offsets.filter((offset) => offset < 0)),
      Math.min(...offsets.filter((offset) => offset > 0)),
    ];
    context.save();
    context.beginPath();
    context.rect(...this.frame);
    context.clip();
    context.globalAlpha = 0.22;
    for (const { placement, frame, offset } of marks)
      if (nearest.includes(offset)) this.#paint(context, placement, frame, this.frame);
    context.restore();
  }

  /** @param {CanvasRenderingContext2D} context @param {Theme} theme */
  #tokenGrid(context, theme) {
    const [x, y, width, height] = this.frame;
    const step = (MODELS[this.session.view.model].token * width) / this.session.settings.width;
    Object.assign(context, { fillStyle: theme.ink, globalAlpha: 0.25 });
    for (let at = step; step > 2 && at < width; at += step) context.fillRect(x + at, y, 0.6, height);
    for (let at = step; step > 2 && at < height; at += step) context.fillRect(x, y + at, width, 0.6);
    context.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} context @param {Placement} placement @param {Theme} theme */
  #outline(context, placement, theme) {
    const { session } = this;
    const [matrix, trouble] = [this.matrix(placement), session.trouble(placement)];
    const colour = trouble ? theme.warn : layerColour(session.layout.placements.indexOf(placement));
    Object.assign(context, { strokeStyle: colour, lineWidth: session.view.showResult ? 2 : 1 });
    trace(context, corners(matrix), true);
    if (trouble || !session.source(placement)) {
      Object.assign(context, { fillStyle: colour, textAlign: "center" });
      const label = `${nameOf(placement)}: ${trouble ? "missing" : "run once to see it"}`;
      context.fillText(label, ...apply(matrix, [0.5, 0.5]), Math.max(40, Math.hypot(matrix[0], matrix[1]) - 8));
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {Placement} placement @param {Theme} theme */
  #selected(context, placement, theme) {
    const { session } = this;
    const matrix = this.matrix(placement);
    Object.assign(context, { strokeStyle: theme.accent, fillStyle: "white", lineWidth: 1.5 });
    const centres = placement.keys.length
      ? session.path(placement).map(({ frame }) => apply(this.matrix(placement, frame), [0.5, 0.5]))
      : [];
    context.setLineDash([4, 4]);
    trace(context, centres, false);
    if (session.shows(placement)) context.setLineDash([]);
    trace(context, corners(matrix), true);
    context.setLineDash([]);
    const lone = session.selection.length === 1;
    const dot = (/** @type {Point} */ [x, y], radius = 4) => {
      context.beginPath();
      context.roundRect(x - 3.5, y - 3.5, 7, 7, radius);
      context.fill();
      context.stroke();
    };
    for (const centre of centres) dot(centre);
    if (lone && !session.view.crop) {
      trace(context, [apply(matrix, [0.5, 0]), this.knob(placement)], false);
      dot(this.knob(placement));
    }
    if (session.view.crop) context.fillStyle = theme.accent;
    for (const handle of lone ? HANDLES : []) dot(apply(matrix, handle), 1);
  }
}

/** @type {(context: CanvasRenderingContext2D, points: Point[], closed: boolean) => void} */
function trace(context, points, closed) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  if (closed) context.closePath();
  context.stroke();
}
