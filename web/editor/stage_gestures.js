// Moving, resizing, turning and cropping on the stage, for placements and for the camera.

import { setCamera } from "./canvas_edits.js";
import { poseOf } from "./composite.js";
import { draggable, pointIn } from "./dom.js";
import { cropTo, moveBox, reshape } from "./edits.js";
import { movedBox } from "./framing.js";
import { apply, boxMatrix, invert, isInside, multiply, onto, opposite, subBox } from "./geometry.js";
import { paintGrip } from "./paint_gestures.js";
import { CORNERS, HANDLES, knobOf } from "./stage.js";

/** @typedef {import("./stage.js").Stage} Stage */
/** @typedef {NonNullable<Grip["edit"]>} Edit */
/** A box as it was at the press, on a canvas that lies at `space` on the element. @typedef {{ box: Box, space: Matrix, keepsShape?: boolean, set(box: Partial<Box>): void }} Held */
const REACH = 7; // pixels, for handles and for snapping

/** How far to go to put one of `values` on a line, along x (0) or y (1). @type {(stage: Stage, axis: number, values: number[], event: PointerEvent) => number} */
function snap(stage, axis, values, event) {
  const { session } = stage;
  stage.guides[axis] = undefined;
  if (!session.view.snap || event.altKey) return 0;
  const lines = [0, 0.5, 1];
  for (const other of session.layout.placements) {
    if (!session.shows(other) || session.selection.includes(other)) continue;
    const { x, y, width, height, rotation } = session.box(other);
    if (!rotation) lines.push(...(axis ? [y, y + height] : [x, x + width]));
  }
  const cell = (session.forecast.model?.token ?? 0) / (axis ? session.settings.height : session.settings.width);
  if (session.view.grid && cell) lines.push(Math.round(values[0] / cell) * cell);
  let best = REACH / stage.frame[2 + axis];
  for (const value of values) {
    for (const line of lines) {
      if (Math.abs(line - value) < Math.abs(best)) [best, stage.guides[axis]] = [line - value, line];
    }
  }
  return stage.guides[axis] === undefined ? 0 : best;
}

/** @type {(stage: Stage, held: Held, from: Point) => Edit} */
const move =
  (stage, { box, space, set }, from) =>
  (at, event) => {
    const [start, end] = [from, at].map((point) => apply(invert(space), point));
    const [x, y] = [0, 1].map((axis) => {
      const [edge, side] = [(axis ? box.y : box.x) + end[axis] - start[axis], axis ? box.height : box.width];
      return edge + snap(stage, axis, box.rotation ? [edge + side / 2] : [edge, edge + side / 2, edge + side], event);
    });
    set({ x, y });
  };

/** @type {(stage: Stage, held: Held) => Edit} */
function rotate(stage, { box, space, set }) {
  let angle = box.rotation;
  return (at, event) => {
    const [x, y] = apply(invert(space), at);
    const turn = Math.atan2((x - box.x - box.width / 2) * stage.session.aspect, box.y + box.height / 2 - y);
    const pointed = (turn * 180) / Math.PI;
    angle = pointed + 360 * Math.round((angle - pointed) / 360);
    const step = event.shiftKey ? 15 : 90;
    const near = Math.round(angle / step) * step;
    const snaps = event.shiftKey || (stage.session.view.snap && !event.altKey && Math.abs(near - angle) < 3);
    set({ rotation: snaps ? near : Math.round(angle * 10) / 10 });
  };
}

/** The unit square after its sides at `handle` have gone to these sizes. @type {(handle: Point, sizes: number[]) => Rect} */
const pulled = ([x, y], [width, height]) => [(1 - x) * (1 - width), (1 - y) * (1 - height), width, height];

/** @type {(handle: Point, local: Point) => number[]} */
const sizesAt = (handle, local) =>
  handle.map((side, axis) => (side === 0.5 ? 1 : Math.max(0.02, side ? local[axis] : 1 - local[axis])));

/** A corner keeps the shape, as does a side that would chop the picture. Shift frees one that may change. @type {(stage: Stage, held: Held, handle: Point, isRigid: boolean) => Edit} */
const resize =
  (stage, { box, space, keepsShape, set }, handle, isRigid) =>
  (at, event) => {
    const [point, { aspect }] = [apply(invert(space), at), stage.session];
    for (const axis of [0, 1])
      if (handle[axis] !== 0.5 && !box.rotation) point[axis] += snap(stage, axis, [point[axis]], event);
    const sizes = sizesAt(handle, apply(invert(boxMatrix(box, aspect)), point));
    const pulledSizes = sizes.filter((_, axis) => handle[axis] !== 0.5);
    if (isRigid || (!event.shiftKey && (keepsShape || !handle.includes(0.5)))) sizes.fill(Math.max(...pulledSizes));
    set(subBox(box, pulled(handle, sizes), aspect));
  };

/** @type {(stage: Stage, shown: Rect, matrix: Matrix, handle: Point) => Edit} */
const crop =
  ({ session }, shown, matrix, handle) =>
  (at) => {
    const room = handle.map((side, axis) => (side ? 1 - shown[axis] : shown[axis] + shown[2 + axis]) / shown[2 + axis]);
    const sizes = sizesAt(handle, apply(invert(matrix), at)).map((wanted, axis) => Math.min(wanted, room[axis]));
    const [width, , , height, left, top] = multiply(onto(shown), onto(pulled(handle, sizes)));
    cropTo(session, session.selection[0], [left, top, width, height]);
  };

/** @type {(a: Point, b: Point) => boolean} */
const near = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) <= REACH;

/** @type {(handle: Point) => string} */
const cursorOf = ([x, y]) => `${["n", "", "s"][y * 2]}${["w", "", "e"][x * 2]}-resize`;

/** @type {(stage: Stage, held: Held, at: Point, isRigid: boolean) => Grip | undefined} */
function handleGrip(stage, held, at, isRigid) {
  const matrix = multiply(held.space, boxMatrix(held.box, stage.session.aspect));
  const handle = (isRigid ? CORNERS : HANDLES).find((place) => near(apply(matrix, place), at));
  if (near(knobOf(matrix), at)) return { cursor: "grab", edit: rotate(stage, held) };
  return handle && { cursor: cursorOf(handle), edit: resize(stage, held, handle, isRigid) };
}

/** @type {(stage: Stage, at: Point) => Grip} */
function cameraGrip(stage, at) {
  const { session } = stage;
  const box = opposite(session.cameraBox(), session.aspect);
  /** @type {Held} */
  const held = {
    box,
    space: onto(stage.frame),
    set: (to) => setCamera(session, opposite({ ...box, ...to }, session.aspect)),
  };
  return handleGrip(stage, held, at, true) ?? { cursor: "move", edit: move(stage, held, at) };
}

/** By a handle or the knob. @type {(stage: Stage, placement: Placement) => Held} */
function holding(stage, placement) {
  const { session } = stage;
  return {
    box: session.box(placement),
    space: stage.space(session.role(placement)),
    keepsShape: placement.fit === "cover",
    set: (to) => reshape(session, session.selection[0], to, "stretch"),
  };
}

/** The rest of the selection moves with it. @type {(stage: Stage, placement: Placement) => Held} */
function carrying(stage, placement) {
  const { session } = stage;
  const box = movedBox(session, placement);
  const set = (/** @type {Partial<Box>} */ { x = box.x, y = box.y }) =>
    session.editable.forEach((each) => moveBox(session, each, [x - box.x, y - box.y]));
  return { box, space: stage.space(session.role(placement)), set };
}

/** A drag takes what is selected, even under another layer. A click takes what is on top. @type {(stage: Stage, at: Point) => Grip} */
function placementGrip(stage, at) {
  const { session } = stage;
  const { lone } = session;
  if (lone && !lone.locked && session.isPlaced(lone)) {
    const pose = poseOf(session, lone);
    const matrix = multiply(onto(stage.frame), pose.matrix);
    const edge = session.view.tool === "crop" && HANDLES.find((place) => near(apply(matrix, place), at));
    if (edge) return { cursor: cursorOf(edge), edit: crop(stage, pose.shown, matrix, edge) };
    const grip = session.view.tool !== "crop" && handleGrip(stage, holding(stage, lone), at, false);
    if (grip) return grip;
  }
  const isHere = (/** @type {Placement} */ each) =>
    !each.locked && session.isPlaced(each) && isInside(stage.matrix(each), at);
  const top = session.layout.placements.findLast((each) => session.shows(each) && isHere(each));
  const chosen = session.selection.findLast((each) => isHere(each) && (!top || session.shows(each)));
  const [taken, topIndex] = [chosen ?? top, top ? session.layout.placements.indexOf(top) : -1];
  if (!taken) return { press: () => session.select([]) };
  const adds = (/** @type {PointerEvent} */ event) => event.shiftKey || event.ctrlKey || event.metaKey;
  return {
    cursor: "move",
    press: (event) => session.pick(adds(event) ? (top ?? taken) : taken, event),
    edit: move(stage, carrying(stage, taken), at),
    click: (event) => top && !adds(event) && session.select([session.layout.placements[topIndex]]),
  };
}

/** @param {Stage} stage */
export function addStageGestures(stage) {
  const { element, session } = stage;
  for (const type of /** @type {const} */ (["pointermove", "pointerleave"])) {
    element.addEventListener(type, (event) => {
      stage.pointer = type === "pointermove" ? pointIn(element, event) : undefined;
      if (session.view.tool === "brush") session.changed();
    });
  }
  draggable(element, session, (at) => {
    if (session.result) return { cursor: "pointer", press: () => (session.view.result = false) };
    return (session.view.tool === "camera" ? cameraGrip : session.isPainting ? paintGrip : placementGrip)(stage, at);
  });
}
