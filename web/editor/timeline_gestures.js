// Scrubbing, choosing a range, and dragging bars, their ends, keys and prompts.

import { movePrompt } from "./canvas_edits.js";
import { cutsOf } from "./cuts.js";
import { draggable, pointIn } from "./dom.js";
import { clamp } from "./geometry.js";
import { keysInHand } from "./keys.js";
import { setStart, setStop, shift } from "./time_edits.js";
import { LABELS, LANE, TOGGLE, TOGGLES } from "./timeline.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */
const REACH = 6; // pixels

/** Which part of a bar lies at x. A narrow bar's ends are taken from just outside. @type {(bar: Point, x: number) => "start" | "stop" | "body" | undefined} */
function partAt([left, right], x) {
  const inset = right - left > 24 ? 5 : 0;
  if (x < left - REACH || x > right + REACH) return undefined;
  return x < left + inset ? "start" : x > right - inset ? "stop" : "body";
}

/** What snaps when a bar is moved. One frame is a moment, which lands on a line and not before it. @type {(start: number, stop: number) => number[]} */
const edgesOf = (start, stop) => (stop - start > 1 ? [start, stop] : [start]);

/**
 * An edit by whole frames. The `edges` that it moves snap to markers, or else to the ends of what stays.
 * @type {(timeline: Timeline, from: number, edges: number[], change: (frames: number) => void) => Grip["edit"]}
 */
const sliding = (timeline, from, edges, change) => (at, event) => {
  const { session, scale } = timeline;
  const frames = (at[0] - from) / scale;
  const others = session.layout.placements.filter((placement) => !session.selection.includes(placement));
  const nearest = (/** @type {number[]} */ lines, /** @type {number} */ reach) =>
    lines
      .flatMap((line) => edges.map((edge) => line - edge))
      .filter((by) => session.view.snap && !event.altKey && Math.abs(by - frames) < reach)
      .sort((a, b) => Math.abs(a - frames) - Math.abs(b - frames))[0];
  const markers = session.layout.markers.map((frame) => session.resolve(frame));
  const ends = others.flatMap((placement) => edgesOf(...session.span(placement)));
  // A marker is drawn in the middle of its frame, so it reaches half a frame further.
  change(nearest(markers, REACH / scale + 0.5) ?? nearest(ends, REACH / scale) ?? Math.round(frames));
};

/** @type {(timeline: Timeline, frames: number[], x: number, press: (event: PointerEvent) => void) => Grip | undefined} */
function keyGrip(timeline, frames, x, press) {
  const { session } = timeline;
  const frame = frames.find((at) => Math.abs(timeline.x(at + 0.5) - x) < REACH);
  if (frame === undefined) return undefined;
  return {
    cursor: "ew-resize",
    press: (event) => (press(event), session.seek(frame)),
    edit: sliding(timeline, x, [frame], (by) => keysInHand(session)?.move(frame + by)),
  };
}

/** @type {(timeline: Timeline, x: number) => Grip | undefined} */
function promptGrip(timeline, x) {
  const { session } = timeline;
  const bars = session.layout.prompts.map((prompt) => timeline.bar(session.between(prompt)));
  const index = bars.findIndex(([left, right]) => x >= left && x <= right);
  const part = index >= 0 && partAt(bars[index], x);
  if (!part) return undefined;
  const [start, stop] = session.between(session.layout.prompts[index]);
  const edges = { start: [start], stop: [stop], body: edgesOf(start, stop) }[part];
  return {
    cursor: part === "body" ? "grab" : "ew-resize",
    press: () => session.select([], index),
    edit: sliding(timeline, x, edges, (by) => movePrompt(session, part, by)),
  };
}

/** A drag chooses a range, and a click the lock or the window under it. @type {(timeline: Timeline, x: number) => Grip} */
function rangeGrip(timeline, x) {
  const { session } = timeline;
  const frameAt = (/** @type {number} */ at) => clamp(Math.floor(timeline.frameAt(at)), 0, session.settings.length - 1);
  const spans = [
    ...session.layout.take.locked.map((lock) => session.between(lock)),
    ...(session.forecast.plan?.windows ?? []),
  ];
  const under = spans.find(([start, stop]) => start <= frameAt(x) && frameAt(x) < stop);
  return {
    cursor: "text",
    look([to]) {
      session.view.range = { first: frameAt(Math.min(x, to)), last: frameAt(Math.max(x, to)) };
      session.seek(frameAt(to));
    },
    click: () => (session.view.range = under && { first: under[0], last: under[1] - 1 }),
  };
}

/** @type {(timeline: Timeline, index: number, x: number) => Grip | undefined} */
function trackGrip(timeline, index, x) {
  const { session } = timeline;
  const placement = session.layout.placements[index];
  const [start, stop] = session.span(placement);
  const press = (/** @type {PointerEvent} */ event) => {
    session.pick(placement, event);
    if (session.view.tool === "camera") session.view.tool = "select";
    session.seek(clamp(session.hand.frame, start, stop - 1));
  };
  const cut = cutsOf(session, placement).find((frame) => Math.abs(timeline.x(frame) - x) < REACH);
  if (x < LABELS - 7) {
    const [name] = TOGGLES[Math.floor((x - LABELS + 7) / TOGGLE) + 2] ?? [];
    const toggle = () => name && session.edit(() => (session.layout.placements[index][name] = !placement[name]));
    return { cursor: "pointer", ...(name ? { click: toggle } : { press }) };
  }
  const part = partAt(timeline.bar([start, stop]), x);
  if (placement.locked) return part && { cursor: "pointer", press };
  const key = keyGrip(timeline, timeline.keysOf(placement), x, () => session.select([placement]));
  if (key || !part) return key;
  const [own, end] = [() => session.layout.placements[index], Math.min(stop, session.settings.length)];
  const edit = {
    start: sliding(timeline, x, [start], (by) => setStart(session, own(), start + by)),
    stop: sliding(timeline, x, [end], (by) => setStop(session, own(), end + by)),
    body: sliding(timeline, x, edgesOf(start, stop), (by) => shift(session, session.editable, by)),
  }[part];
  const click = () => cut !== undefined && session.seek(cut);
  return { cursor: part === "body" ? "grab" : "ew-resize", press, edit, click };
}

/** @type {(timeline: Timeline, at: Point) => Grip} */
function find(timeline, [x, y]) {
  const { session } = timeline;
  const [lane, index] = [
    y < timeline.head && x > LABELS - 7 && timeline.lanes[Math.floor(y / LANE)],
    timeline.indexAt(y),
  ];
  const scrub = (/** @type {number} */ to) => session.seek(Math.floor(timeline.frameAt(to)));
  const cameraKeys = session.resolved(session.layout.camera).map(({ frame }) => frame);
  const grip =
    (lane === "Windows" && rangeGrip(timeline, x)) ||
    (lane === "Prompts" && promptGrip(timeline, x)) ||
    (lane === "Camera" && keyGrip(timeline, cameraKeys, x, () => (session.view.tool = "camera"))) ||
    (y >= timeline.head && session.layout.placements[index] && trackGrip(timeline, index, x));
  return grip || { press: () => x > LABELS - 7 && scrub(x), look: ([to]) => scrub(to) };
}

/** @param {Timeline} timeline */
export function addTimelineGestures(timeline) {
  const { canvas, session } = timeline;
  canvas.addEventListener("wheel", (event) => {
    if (!event.altKey && !event.ctrlKey) return;
    event.preventDefault();
    timeline.zoomTo(session.view.zoom * 1.002 ** -event.deltaY, pointIn(canvas, event)[0]);
  });
  draggable(canvas, session, (at) => find(timeline, at));
}
