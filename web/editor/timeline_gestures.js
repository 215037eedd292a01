// Scrubbing, and dragging bars, their ends, keys and prompts.

import { draggable, pointIn } from "./dom.js";
import { coverKeys, promptRoom, setStart, setStop, shift } from "./edits.js";
import { clamp } from "./geometry.js";
import { HEAD, LABELS, RULER } from "./timeline.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */
/** @typedef {{ cursor: string, press?: (event: PointerEvent) => void, drag?: (frames: number, at: Point) => void }} Grip */

/** Which part of a bar lies at x. A narrow bar's ends are taken from just outside. @type {(bar: Point, x: number) => "start" | "stop" | "body" | undefined} */
function partAt([left, right], x) {
  const inset = right - left > 24 ? 5 : 0;
  if (x < left - 6 || x > right + 6) return undefined;
  return x < left + inset ? "start" : x > right - inset ? "stop" : "body";
}

/** @type {(timeline: Timeline, x: number) => Grip | undefined} */
function promptGrip(timeline, x) {
  const { session } = timeline;
  const grips = session.layout.prompts.flatMap((prompt, index) => {
    const [first, last] = [session.resolve(prompt.first), session.resolve(prompt.last)];
    const [left, right] = timeline.bar([first, last + 1]);
    const part = x >= left && x <= right && partAt([left, right], x);
    return part ? [{ prompt, index, first, last, part }] : [];
  });
  if (!grips.length) return undefined;
  const { prompt, index, first, last, part } = grips[0];
  const [low, high] = promptRoom(session, first, prompt);
  return {
    cursor: part === "body" ? "grab" : "ew-resize",
    press() {
      session.select([]);
      session.view.prompt = index;
    },
    drag(frames) {
      const by = clamp(
        frames,
        part === "stop" ? first - last : low - first,
        part === "start" ? last - first : high - last,
      );
      if (part !== "stop") prompt.first = first + by;
      if (part !== "start") prompt.last = last + by;
    },
  };
}

/** @type {(timeline: Timeline, placement: Placement, x: number) => Grip | undefined} */
function trackGrip(timeline, placement, x) {
  const { session } = timeline;
  const [start, stop] = session.span(placement);
  const path = session.path(placement);
  const index = path.findIndex(({ frame }, position) => position > 0 && Math.abs(timeline.x(frame + 0.5) - x) < 6);
  const frame = path[index]?.frame;
  const press = (/** @type {PointerEvent} */ event) => {
    session.pick(placement, event);
    session.seek(frame ?? clamp(session.view.frame, start, stop - 1));
  };
  if (x < LABELS - 7) return { cursor: "pointer", press };
  if (index > 0) {
    const [low, high] = [path[index - 1].frame + 1, (path[index + 1]?.frame ?? session.settings.length) - 1];
    const drag = (/** @type {number} */ frames) => {
      session.view.frame = placement.keys[index - 1].frame = clamp(frame + frames, low, high);
      coverKeys(session, placement);
    };
    return { cursor: "ew-resize", press, drag };
  }
  const part = partAt(timeline.bar([start, stop]), x);
  const end = Math.min(stop, session.settings.length);
  if (part === "start")
    return { cursor: "w-resize", press, drag: (frames) => setStart(session, placement, start + frames) };
  if (part === "stop")
    return { cursor: "e-resize", press, drag: (frames) => setStop(session, placement, end + frames) };
  const drag = (/** @type {number} */ frames) => {
    session.view.frame += shift(session, session.selection, start + frames - session.resolve(placement.frame));
  };
  return part && { cursor: "grab", press, drag };
}

/** @type {(timeline: Timeline, at: Point) => Grip} */
function find(timeline, [x, y]) {
  const { session } = timeline;
  const placement = y >= HEAD && session.layout.placements[timeline.indexAt(y)];
  const grip = placement ? trackGrip(timeline, placement, x) : y > RULER && y < HEAD && promptGrip(timeline, x);
  const scrub = (/** @type {number} */ to) => session.seek(Math.floor(timeline.frameAt(to)));
  return grip || { cursor: "", press: () => x > LABELS - 7 && scrub(x), drag: (_, at) => scrub(at[0]) };
}

/** @param {Timeline} timeline */
export function addTimelineGestures(timeline) {
  const { canvas, session } = timeline;
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) canvas.style.cursor = find(timeline, pointIn(canvas, event)).cursor;
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.altKey && !event.ctrlKey) return;
    event.preventDefault();
    timeline.zoomTo(session.view.zoom * 1.002 ** -event.deltaY, pointIn(canvas, event)[0]);
  });
  draggable(
    canvas,
    (from, event) => {
      const { press, drag } = find(timeline, from);
      press?.(event);
      return (at) => {
        drag?.(Math.round((at[0] - from[0]) / timeline.scale), at);
        session.changed();
      };
    },
    () => session.commit(),
  );
}
