// A new frame rate, under which everything stays at its time in seconds.

import { coverKeys } from "./key_edits.js";
import { limited, make } from "./layout.js";
import { retimePaint } from "./paint.js";

/** @typedef {import("./session.js").Session} Session */

/**
 * Its times, but for its start and keys. A clip's own length is rounded up at each rate, so one that ends at a `join`
 * is given a duration that reaches it.
 * @type {(session: Session, placement: Placement, fps: number, joins: Set<number>) => void}
 */
function retime(session, placement, fps, joins) {
  const [[start, stop], info, ratio] = [session.span(placement), session.info(placement), fps / session.settings.fps];
  const to = (/** @type {number} */ frames) => Math.round(frames * ratio);
  // Between two moments, so that what met before still meets.
  const between = (/** @type {number} */ from, /** @type {number} */ until) => to(until) - to(from);
  const lasts = Math.max(1, between(start, stop));
  const role = session.role(placement);
  const isMoving = role === "picture" && placement.keys.length > 0 && stop < session.settings.length;
  const endsItself = session.isStill(placement) ? isMoving : role !== "reference";
  const isTimed = !(info && info.sheet > 1 && !info.fps); // a sequence shows one picture a frame at any rate
  if (isTimed) {
    const most = info ? Math.floor((info.length - 1) * ratio) : Infinity;
    placement.trim = Math.min(between(start - placement.trim, start), most);
    retimePaint(placement.paint, to);
    // A cut lies on the first frame that shows the new shot.
    const [cuts, not_cuts] = [placement.cuts, placement.not_cuts].map((own) =>
      own.map((t) => Math.ceil(t * ratio - 1e-6)),
    );
    Object.assign(placement, { cuts, not_cuts });
  } else session.notice = "A sequence has no rate of its own, so it now plays at another speed.";
  const own = info?.fps ? (info.ownLength / info.fps) * fps - placement.trim : undefined;
  const needsDuration = placement.duration ?? (endsItself && joins.has(stop) && own !== lasts);
  if (needsDuration && !session.isLone(placement) && !session.isHeld(placement)) placement.duration = lasts;
  placement.held_for &&= lasts;
  placement.split_before = between(start - placement.split_before, start);
  placement.split_after = between(stop, stop + placement.split_after);
  Object.assign(placement, { fade_in: to(placement.fade_in), fade_out: to(placement.fade_out) });
}

/** @type {(session: Session, fps: number) => void} */
export function setRate(session, fps) {
  const { layout, settings } = session;
  if (fps === settings.fps) return void (layout.fps = fps);
  const to = (/** @type {number} */ frames) => Math.round(frames * (fps / settings.fps));
  const length = limited("Layout", "length", to(settings.length));
  /** Where a frame begins, counted from the same end. @type {(frame: number) => number} */
  const edge = (frame) => (frame < 0 ? Math.min(to(frame + settings.length) - length, -1) : to(frame));
  /** What is on the canvas stays on it. @type {(frame: number) => number} */
  const start = (frame) => Math.min(edge(frame), frame < settings.length ? length - 1 : Infinity);
  /** The last frame stays the last. @type {(frame: number) => number} */
  const moment = (frame) => (frame === -1 ? frame : start(frame));
  /** @type {<Key extends { frame: number }>(keys: Key[], after: number) => Key[]} */
  const retimed = (keys, after) =>
    keys
      .map((key) => ({ ...key, frame: moment(key.frame) }))
      .filter(({ frame }, index, all) => {
        const [at, next] = [session.resolve(frame), all[index + 1]];
        return at > after && !(next && at === session.resolve(next.frame));
      });
  const joins = new Set([settings.length, ...layout.placements.map(({ frame }) => session.resolve(frame))]);
  const lone = layout.placements.filter((placement) => session.isLone(placement));
  for (const placement of layout.placements) retime(session, placement, fps, joins);
  Object.assign(layout, { fps }, layout.length === undefined ? {} : { length });
  for (const placement of layout.placements) {
    placement.frame = (lone.includes(placement) ? moment : start)(placement.frame);
    placement.keys = retimed(placement.keys, session.resolve(placement.frame));
    coverKeys(session, placement);
  }
  for (const prompt of layout.prompts)
    Object.assign(prompt, { first: edge(prompt.first), last: edge(prompt.last + 1) - 1 });
  Object.assign(layout, { camera: retimed(layout.camera, -1), take: make("LayoutTake", {}) });
  layout.markers = [...new Set(layout.markers.map(moment))];
  layout.prompts = layout.prompts.filter((prompt) => session.between(prompt)[0] < session.between(prompt)[1]);
  session.hand.frame = moment(session.hand.frame);
}
