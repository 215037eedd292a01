// Shapes painted on a placement, in its source's own space and time. Mirrors videocanvas_core/canvas/paint.py.

import { el } from "./dom.js";
import { clamp } from "./geometry.js";
import { limited, make, rules } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** The frame that its shapes count. A slow clip's paint holds with its picture. @type {(session: Session, placement: Placement, frame?: number) => number} */
export function paintTime(session, placement, frame) {
  const [time, info] = [session.offset(placement, frame), session.info(placement)];
  if (!info || info.sheet === 1) return time;
  const [held, ratio] = [Math.min(time, info.length - 1), (info.fps ?? session.settings.fps) / session.settings.fps];
  return Math.ceil(Math.floor(held * ratio + 1e-3) / ratio - 1e-3);
}

/** @type {(shape: Shape, time: number) => ShapeKey} */
export function poseAt({ keys }, time) {
  const index = keys.findLastIndex((key) => key.frame <= time);
  const before = keys[Math.max(index, 0)] ?? make("ShapeKey", { frame: 0 });
  const after = index < 0 ? undefined : keys[index + 1];
  const t = after ? (time - before.frame) / (after.frame - before.frame) : 0;
  const mixed = (/** @type {"x" | "y" | "scale"} */ name) =>
    before[name] + ((after ?? before)[name] - before[name]) * t;
  return { frame: time, x: mixed("x"), y: mixed("y"), scale: mixed("scale") };
}

/** Makes or changes the selected shape's key at the playhead. @type {(session: Session, change: Partial<ShapeKey>) => void} */
export function keyShape(session, change) {
  const { shape, lone } = session;
  if (!shape || !lone || lone.locked) return;
  const key = { ...poseAt(shape, paintTime(session, lone)), ...change };
  for (const name of /** @type {const} */ (["x", "y", "scale"])) key[name] = limited("ShapeKey", name, key[name]);
  shape.keys = [...shape.keys.filter(({ frame }) => frame !== key.frame), key].sort((a, b) => a.frame - b.frame);
}

/** @type {(paint: Paint, moved: (frame: number) => number) => void} */
export function retimePaint(paint, moved) {
  const never = rules("Shape", "last").maximum;
  const to = (/** @type {number} */ frame) => clamp(moved(frame), 0, never);
  for (const shape of paint.shapes) {
    shape.first &&= to(shape.first);
    if (shape.last < never) shape.last = Math.max(0, to(shape.last + 1) - 1);
    for (const key of shape.keys) key.frame = to(key.frame);
    shape.keys = shape.keys.filter((key, index) => key.frame !== shape.keys[index + 1]?.frame);
  }
}

/** A still's paint counts from the placement's start, and that has moved on by some frames. @type {(placement: Placement, frames: number) => void} */
export function advancePaint(placement, frames) {
  const { paint } = placement;
  const remaining = paint.shapes.filter(({ last }) => last >= frames);
  // With no shapes left to keep, it would show whole.
  if (paint.marks === "keep" && paint.shapes.length && !remaining.length) placement.hidden = true;
  paint.shapes = remaining;
  for (const shape of remaining.filter(({ keys }) => keys[0]?.frame < frames))
    shape.keys = [poseAt(shape, frames), ...shape.keys.filter(({ frame }) => frame > frames)];
  retimePaint(paint, (frame) => frame - frames);
}

/** On a picture of `size`, with the width of its stroke, or nothing if it does not show then. @type {(shape: Shape, time: number, size: Point) => { path: Path2D, width: number } | undefined} */
export function outline(shape, time, size) {
  if (time < shape.first || time > shape.last) return undefined;
  const [{ x, y, scale }, path] = [poseAt(shape, time), new Path2D()];
  const [xs, ys] = [x, y].map((moved, axis) => {
    const own = shape.points.filter((_, index) => index % 2 === axis);
    const middle = (own.reduce((a, b) => Math.min(a, b)) + own.reduce((a, b) => Math.max(a, b))) / 2;
    return own.map((value) => (middle + (value - middle) * scale + moved) * size[axis]);
  });
  path.moveTo(xs[0] - 0.01, ys[0]); // a stroke of no length would not be drawn
  xs.forEach((at, index) => path.lineTo(at, ys[index]));
  if (!shape.radius) path.closePath();
  return { path, width: 2 * shape.radius * scale * size[1] };
}

/** @type {(canvas: HTMLCanvasElement, size: Point) => CanvasRenderingContext2D} */
function blank(canvas, [width, height]) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  return Object.assign(context, { lineCap: "round", lineJoin: "round" });
}

const [HOLE, CUT] = [el("canvas"), el("canvas")];

/** The topmost shape at a point of the source. @type {(paint: Paint, time: number, size: Point, at: Point) => number} */
export function shapeAt({ shapes }, time, size, [x, y]) {
  const context = /** @type {CanvasRenderingContext2D} */ (HOLE.getContext("2d"));
  return shapes.findLastIndex((shape) => {
    const drawn = outline(shape, time, size);
    if (!drawn?.width) return drawn && context.isPointInPath(drawn.path, x * size[0], y * size[1], "evenodd");
    Object.assign(context, { lineWidth: drawn.width, lineCap: "round", lineJoin: "round" });
    return context.isPointInStroke(drawn.path, x * size[0], y * size[1]);
  });
}

/** A picture without what its paint leaves to generate. It lasts until the next call. @type {(picture: Picture, paint: Paint, time: number) => HTMLCanvasElement} */
export function painted({ image, top, height }, { marks, feather, shapes }, time) {
  /** @type {Point} */
  const size = [image.width, height];
  const hole = blank(HOLE, size);
  if (marks === "keep") hole.fillRect(0, 0, ...size);
  for (const shape of shapes) {
    const drawn = outline(shape, time, size);
    hole.globalCompositeOperation = shape.subtract === (marks === "keep") ? "source-over" : "destination-out";
    if (drawn?.width) Object.assign(hole, { lineWidth: drawn.width }).stroke(drawn.path);
    else if (drawn) hole.fill(drawn.path, "evenodd");
  }
  const cut = blank(CUT, size);
  if (feather) {
    // Twice the blur is whole at the hole's edge, and fades on the kept side.
    cut.filter = `blur(${(feather * height) / 2}px)`;
    cut.drawImage(HOLE, 0, 0);
    Object.assign(cut, { filter: "none", globalCompositeOperation: "lighter" }).drawImage(CUT, 0, 0);
  }
  cut.drawImage(HOLE, 0, 0);
  cut.globalCompositeOperation = "source-out";
  cut.drawImage(image, 0, top, ...size, 0, 0, ...size);
  return CUT;
}
