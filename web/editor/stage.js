// Draws the canvas at the playhead, and over it whatever can be taken hold of.

import { composite, drawPlacement, poseOf, spaceOf } from "./composite.js";
import { clear, el, layerColour, themeOf } from "./dom.js";
import { apply, boxMatrix, corners, invert, multiply, onto, opposite } from "./geometry.js";
import { outline, paintTime } from "./paint.js";
import { nameOf } from "./scene.js";

/** @typedef {CanvasRenderingContext2D} Context */
const MARGIN = 26;
/** In a box's unit square. @type {Point[]} */
export const HANDLES = [0, 0.5, 1].flatMap((y) =>
  [0, 0.5, 1].flatMap((x) => (x === 0.5 && y === 0.5 ? [] : [/** @type {Point} */ ([x, y])])),
);
export const CORNERS = HANDLES.filter((handle) => !handle.includes(0.5));

/** Where a box's rotation handle is. @type {(matrix: Matrix) => Point} */
export function knobOf(matrix) {
  const [[x, y], reach] = [apply(matrix, [0.5, 0]), 17 / Math.hypot(matrix[2], matrix[3])];
  return [x - matrix[2] * reach, y - matrix[3] * reach];
}

export class Stage {
  element = el("canvas", { className: "vc-stage" });
  /** The composed frame alone, transparent where it is unknown. */
  content = el("canvas");
  /** Where the canvas lies on the element. @type {Rect} */
  frame = [0, 0, 1, 1];
  /** The lines that a drag has snapped to, across and down. @type {(number | undefined)[]} */
  guides = [];
  /** @type {Point | undefined} */
  pointer;
  /** Whether a frame on it is still "loading", or has "failed". */
  state = "";

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => this.draw());
  }

  /** The canvas of a role's placements, on the element. @param {Role} role @param {number} [frame] */
  space(role, frame) {
    return multiply(onto(this.frame), spaceOf(this.session, role, frame));
  }

  /** A placement's box on the element. @param {Placement} placement @param {number} [frame] */
  matrix(placement, frame) {
    const { session } = this;
    return multiply(
      this.space(session.role(placement), frame),
      boxMatrix(session.box(placement, frame), session.aspect),
    );
  }

  /** A placement's whole source on the element. @param {Placement} placement */
  sourceMatrix(placement) {
    const { shown, matrix } = poseOf(this.session, placement);
    return multiply(multiply(onto(this.frame), matrix), invert(onto(shown)));
  }

  /** The camera's frame on the element, while it is being aimed. @param {number} [frame] */
  cameraMatrix(frame) {
    const { session } = this;
    return multiply(onto(this.frame), boxMatrix(opposite(session.cameraBox(frame), session.aspect), session.aspect));
  }

  draw() {
    const { element, session, content } = this;
    const { view, aspect } = session;
    if (!element.clientWidth) return;
    const isAiming = view.tool === "camera" && !session.result;
    const room = Math.min(element.clientWidth - 2 * MARGIN, (element.clientHeight - 2 * MARGIN) * aspect);
    const [width, height] = [1, aspect].map((divisor) => Math.max(8, room * (isAiming ? 0.7 : 1)) / divisor);
    const [x, y] = [element.clientWidth - width, element.clientHeight - height].map((spare) => Math.round(spare / 2));
    this.frame = [x, y, width, height];
    const [context, theme] = [clear(element), themeOf(element)];
    const showing = session.layout.placements.filter((placement) => session.shows(placement));

    const [across, down] = [width, height].map((side) => Math.max(1, Math.round(side * context.getTransform().a)));
    if (content.width !== across || content.height !== down) Object.assign(content, { width: across, height: down });
    const inner = /** @type {Context} */ (content.getContext("2d"));
    inner.reset();
    this.state = composite(inner, session, showing, [0, 0, across, down]).sort()[0] ?? "";

    if (isAiming) {
      // The camera can find what lies off the canvas.
      context.save();
      composite(context, session, showing, this.frame);
      context.restore();
    }
    this.#beneath(context, theme);
    context.drawImage(content, ...this.frame);
    if (view.grid) this.#tokenGrid(context, theme);
    if (session.result) return;
    this.#regions(context);
    for (const placement of showing) this.#outline(context, placement, theme);
    Object.assign(context, { strokeStyle: theme.accent, fillStyle: "white", lineWidth: 1.5 });
    if (isAiming) this.#camera(context);
    else if (session.isPainting) this.#shapes(context, theme);
    else for (const placement of session.selection) this.#selected(context, placement, theme);
    const [upright, level] = session.isBusy ? this.guides : (this.guides = []);
    context.fillStyle = theme.warn;
    if (upright !== undefined) context.fillRect(x + upright * width - 0.5, 0, 1, element.clientHeight);
    if (level !== undefined) context.fillRect(0, y + level * height - 0.5, element.clientWidth, 1);
  }

  /** Hatching marks what the model will invent. @param {Context} context @param {Theme} theme */
  #beneath(context, theme) {
    const { session } = this;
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
    context.stroke();
    const { lone } = session;
    if (session.isPainting && lone?.paint.shapes.length && session.shows(lone) && !session.result) {
      // What is painted out shows through in red, so that the paint can follow it.
      context.globalAlpha = 0.8;
      drawPlacement(context, session, lone, session.hand.frame, this.frame, true);
      trace(context, corners(multiply(onto(this.frame), poseOf(session, lone).matrix)), true, false);
      Object.assign(context, { fillStyle: "#f03", globalAlpha: 0.4 }).fill();
    } else if (session.view.onion && !session.result) this.#onionSkin(context);
    context.restore();
  }

  /** The nearest keys before and after the playhead, faintly. @param {Context} context */
  #onionSkin(context) {
    const { session } = this;
    const marks = session.layout.placements
      .filter((p) => session.role(p) === "picture" && !p.hidden && !p.erases && (p.keys.length || !session.shows(p)))
      .flatMap((placement) =>
        [...new Set([...session.path(placement).map((key) => key.frame), session.span(placement)[1] - 1])].map(
          (frame) => ({ placement, frame, offset: frame - session.hand.frame }),
        ),
      );
    const offsets = marks.map(({ offset }) => offset);
    const nearest = [Math.max(...offsets.filter((by) => by < 0)), Math.min(...offsets.filter((by) => by > 0))];
    context.globalAlpha = 0.22;
    for (const { placement, frame, offset } of marks)
      if (nearest.includes(offset) && typeof session.picture(placement, frame) !== "string")
        drawPlacement(context, session, placement, frame, this.frame);
  }

  /** @param {Context} context @param {Theme} theme */
  #tokenGrid(context, theme) {
    const [x, y, width, height] = this.frame;
    const step = ((this.session.forecast.model?.token ?? 0) * width) / this.session.settings.width;
    Object.assign(context, { fillStyle: theme.ink, globalAlpha: 0.25 });
    for (let at = step; step > 2 && at < width; at += step) context.fillRect(x + at, y, 0.6, height);
    for (let at = step; step > 2 && at < height; at += step) context.fillRect(x, y + at, width, 0.6);
    context.globalAlpha = 1;
  }

  /** What focus gives the model. @param {Context} context */
  #regions(context) {
    const { forecast, hand, settings, view } = this.session;
    const toElement = multiply(onto(this.frame), onto([0, 0, 1 / settings.width, 1 / settings.height]));
    for (const { span, size, corners: path } of (view.tool !== "camera" && forecast.plan?.regions) || []) {
      if (hand.frame < span[0] || hand.frame >= span[1]) continue;
      const points = corners(multiply(toElement, onto([...(path[hand.frame - span[0]] ?? path[0]), ...size])));
      context.setLineDash([6, 4]);
      trace(Object.assign(context, { strokeStyle: "#ffd23f", lineWidth: 1.5 }), points, true);
      context.setLineDash([]);
      tag(context, "sampled", points[0][0] + 32, points[0][1] + 11);
    }
  }

  /** @param {Context} context @param {Placement} placement @param {Theme} theme */
  #outline(context, placement, theme) {
    const { session } = this;
    const [matrix, trouble] = [this.matrix(placement), session.trouble(placement)];
    const colour = trouble ? theme.warn : layerColour(session.layout.placements.indexOf(placement));
    trace(Object.assign(context, { strokeStyle: colour, lineWidth: 1 }), corners(matrix), true);
    const remark = trouble ?? (!session.source(placement) && `${nameOf(placement)} shows after a run`);
    if (remark) tag(context, remark.split(". ")[0], ...apply(matrix, [0.5, 0.5]));
    else if (session.view.tool === "camera" && session.role(placement) === "overlay")
      tag(context, "stays on screen", ...apply(matrix, [0.5, 1]));
  }

  /** @param {Context} context @param {Placement} placement @param {Theme} theme */
  #selected(context, placement, theme) {
    const { session } = this;
    if (!session.isPlaced(placement)) return;
    const matrix = this.matrix(placement);
    const keys = placement.keys.length ? session.path(placement) : [];
    path(
      context,
      keys.map(({ frame }) => apply(this.matrix(placement, frame), [0.5, 0.5])),
    );
    context.setLineDash(session.shows(placement) ? [] : [4, 4]);
    trace(context, corners(matrix), true);
    context.setLineDash([]);
    if (placement !== session.lone || placement.locked) return;
    if (session.view.tool !== "crop") return handles(context, matrix, HANDLES, true);
    context.fillStyle = theme.accent;
    handles(context, multiply(onto(this.frame), poseOf(session, placement).matrix), HANDLES, false);
  }

  /** @param {Context} context */
  #camera(context) {
    const { session } = this;
    path(
      context,
      session.resolved(session.layout.camera).map(({ frame }) => apply(this.cameraMatrix(frame), [0.5, 0.5])),
    );
    const points = corners(this.cameraMatrix());
    trace(context, points, true, false);
    context.rect(0, 0, this.element.clientWidth, this.element.clientHeight);
    Object.assign(context, { fillStyle: "#0005" }).fill("evenodd");
    trace(Object.assign(context, { fillStyle: "white" }), points, true);
    handles(context, this.cameraMatrix(), CORNERS, true);
  }

  /** The selected shape, and the brush. @param {Context} context @param {Theme} theme */
  #shapes(context, theme) {
    const { lone, shape, view } = this.session;
    const matrix = lone ? this.sourceMatrix(lone) : onto(this.frame);
    const drawn = lone && shape && outline(shape, paintTime(this.session, lone), [1000, 1000]);
    if (drawn) {
      const moved = new Path2D();
      moved.addPath(drawn.path, new DOMMatrix(multiply(matrix, onto([0, 0, 0.001, 0.001]))));
      Object.assign(context, { strokeStyle: "white", lineWidth: 1 }).stroke(moved);
    }
    if (view.tool !== "brush" || !this.pointer) return;
    context.beginPath();
    context.arc(...this.pointer, view.brush * Math.hypot(matrix[2], matrix[3]), 0, 2 * Math.PI);
    Object.assign(context, { strokeStyle: theme.accent, lineWidth: 1.5 }).stroke();
  }
}

/** @type {(context: Context, points: Point[], closed: boolean, stroked?: boolean) => void} */
function trace(context, points, closed, stroked = true) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  if (closed) context.closePath();
  if (stroked) context.stroke();
}

/** @type {(context: Context, at: Point, radius: number) => void} */
function dot(context, [x, y], radius) {
  context.beginPath();
  context.roundRect(x - 3.5, y - 3.5, 7, 7, radius);
  context.fill();
  context.stroke();
}

/** @type {(context: Context, points: Point[]) => void} */
function path(context, points) {
  context.setLineDash([4, 4]);
  trace(context, points, false);
  context.setLineDash([]);
  for (const point of points) dot(context, point, 4);
}

/** @type {(context: Context, matrix: Matrix, places: Point[], turns: boolean) => void} */
function handles(context, matrix, places, turns) {
  if (turns) {
    trace(context, [apply(matrix, [0.5, 0]), knobOf(matrix)], false);
    dot(context, knobOf(matrix), 4);
  }
  for (const place of places) dot(context, apply(matrix, place), 1);
}

/** Words that can be read on any picture. @type {(context: Context, text: string, x: number, y: number) => void} */
function tag(context, text, x, y) {
  const { width } = context.measureText(text);
  Object.assign(context, { fillStyle: "#000c", textAlign: "center" }).fillRect(
    x - width / 2 - 5,
    y - 9,
    width + 10,
    18,
  );
  Object.assign(context, { fillStyle: "white" }).fillText(text, x, y);
}
