// Moving, resizing, rotating and cropping on the stage.

import { draggable, pointIn } from "./dom.js";
import { assignBox, setBox } from "./edits.js";
import { apply, boxOf, clamp, fitted, invert, multiply, onto, subBox } from "./geometry.js";
import { MODELS } from "./models.js";
import { HANDLES } from "./stage.js";

/** @typedef {import("./stage.js").Stage} Stage */
const REACH = 7; // pixels, for handles and for snapping

/** @type {(stage: Stage, at: Point) => Point} */
export const onCanvas = (stage, at) => apply(invert(onto(stage.frame)), at);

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
  const cell = MODELS[session.view.model].token / (axis ? session.settings.height : session.settings.width);
  if (session.view.grid) lines.push(Math.round(values[0] / cell) * cell);
  let best = REACH / stage.frame[2 + axis];
  for (const value of values) {
    for (const line of lines) {
      if (Math.abs(line - value) < Math.abs(best)) [best, stage.guides[axis]] = [line - value, line];
    }
  }
  return stage.guides[axis] === undefined ? 0 : best;
}

/** @type {(stage: Stage, lead: Placement, from: Point) => Drag} */
function move(stage, lead, from) {
  const { session } = stage;
  const starts = session.selection.map((placement) => ({ placement, box: session.box(placement) }));
  const { x, y, width, height, rotation } = session.box(lead);
  return (at, event) => {
    const [dx, dy] = [0, 1].map((axis) => {
      const by = (at[axis] - from[axis]) / stage.frame[2 + axis];
      const [edge, side] = axis ? [y + by, height] : [x + by, width];
      return by + snap(stage, axis, rotation ? [edge + side / 2] : [edge, edge + side / 2, edge + side], event);
    });
    for (const { placement, box } of starts) setBox(session, placement, { x: box.x + dx, y: box.y + dy });
  };
}

/** @type {(stage: Stage, placement: Placement) => Drag} */
function rotate(stage, placement) {
  const [x, y] = apply(stage.matrix(placement), [0.5, 0.5]);
  return (at, event) => {
    const before = stage.session.box(placement).rotation;
    const pointed = (Math.atan2(at[0] - x, y - at[1]) * 180) / Math.PI;
    const angle = pointed + 360 * Math.round((before - pointed) / 360);
    const step = event.shiftKey ? 15 : 90;
    const near = Math.round(angle / step) * step;
    const snaps = event.shiftKey || (stage.session.view.snap && !event.altKey && Math.abs(near - angle) < 3);
    setBox(stage.session, placement, { rotation: snaps ? near : Math.round(angle * 10) / 10 });
  };
}

/** The unit square after its sides at `handle` have gone to these sizes. @type {(handle: Point, sizes: number[]) => Rect} */
const pulled = ([x, y], [width, height]) => [(1 - x) * (1 - width), (1 - y) * (1 - height), width, height];

/** @type {(handle: Point, local: Point) => number[]} */
const sizesAt = (handle, local) =>
  handle.map((side, axis) => (side === 0.5 ? 1 : Math.max(0.02, side ? local[axis] : 1 - local[axis])));

/** A corner keeps the shape, unless Shift is held. @type {(stage: Stage, placement: Placement, handle: Point) => Drag} */
function resize(stage, placement, handle) {
  const { session } = stage;
  const [box, toLocal] = [session.box(placement), multiply(invert(stage.matrix(placement)), onto(stage.frame))];
  return (at, event) => {
    const point = onCanvas(stage, at);
    for (const axis of [0, 1])
      if (handle[axis] !== 0.5 && !box.rotation) point[axis] += snap(stage, axis, [point[axis]], event);
    const sizes = sizesAt(handle, apply(toLocal, point));
    if (!handle.includes(0.5) && !event.shiftKey) sizes.fill(Math.max(...sizes));
    setBox(session, placement, subBox(box, pulled(handle, sizes), session.aspect));
  };
}

/** The picture stays where it is while its box closes in, at every key. @type {(stage: Stage, placement: Placement, handle: Point) => Drag} */
function crop(stage, placement, handle) {
  const { session } = stage;
  const size = session.info(placement)?.size ?? [1, 1];
  const { shown, filled } = fitted(placement, size, session.box(placement), session.aspect);
  const toLocal = invert(multiply(stage.matrix(placement), onto(filled)));
  const starts = [placement, ...placement.keys].map((key) => ({
    key,
    box: subBox(boxOf(key), filled, session.aspect),
  }));
  return (at) => {
    const room = handle.map((side, axis) => (side ? 1 - shown[axis] : shown[axis] + shown[2 + axis]) / shown[2 + axis]);
    const rect = pulled(
      handle,
      sizesAt(handle, apply(toLocal, at)).map((wanted, axis) => Math.min(wanted, room[axis])),
    );
    const [width, , , height, left, top] = multiply(onto(shown), onto(rect));
    if (Math.min(width, height) < 0.005) return;
    const cuts = [left, top, 1 - left - width, 1 - top - height].map((cut) => Number(clamp(cut, 0, 1).toFixed(6)));
    placement.crop = { left: cuts[0], top: cuts[1], right: cuts[2], bottom: cuts[3] };
    for (const { key, box } of starts) assignBox(key, subBox(box, rect, session.aspect));
  };
}

/** What lies under the pointer. @type {(stage: Stage, at: Point) => { placement: Placement, cursor: string, grab: () => Drag } | undefined} */
function find(stage, at) {
  const { session } = stage;
  const near = (/** @type {Point} */ [x, y]) => Math.hypot(x - at[0], y - at[1]) <= REACH;
  if (session.selection.length === 1) {
    const [placement] = session.selection;
    const handle = HANDLES.find((point) => near(apply(stage.matrix(placement), point)));
    if (!session.view.crop && near(stage.knob(placement)))
      return { placement, cursor: "grab", grab: () => rotate(stage, placement) };
    if (handle) {
      const compass = ["n", "", "s"][handle[1] * 2] + ["w", "", "e"][handle[0] * 2];
      return {
        placement,
        cursor: `${compass}-resize`,
        grab: () => (session.view.crop ? crop : resize)(stage, placement, handle),
      };
    }
  }
  const placement = session.layout.placements.findLast(
    (candidate) =>
      (session.shows(candidate) || session.selection.includes(candidate)) &&
      apply(invert(stage.matrix(candidate)), at).every((along) => along >= 0 && along <= 1),
  );
  return placement && { placement, cursor: "move", grab: () => move(stage, placement, at) };
}

/** @param {Stage} stage */
export function addStageGestures(stage) {
  const { element, session } = stage;
  element.addEventListener("pointermove", (event) => {
    if (!event.buttons) element.style.cursor = find(stage, pointIn(element, event))?.cursor ?? "";
  });
  draggable(
    element,
    (at, press) => {
      const found = find(stage, at);
      if (!found) return void session.select([]);
      if (found.cursor === "move") session.pick(found.placement, press);
      const drag = found.grab();
      return (to, event) => {
        drag(to, event);
        session.view.showResult = false;
        session.changed();
      };
    },
    () => {
      stage.guides = [];
      session.commit();
    },
  );
}
