// Moving, trimming, splitting and pasting placements in time. The frames that remain show and play what they did.

import { assignBox } from "./boxes.js";
import { add, endHold, NOT_HELD } from "./edits.js";
import { clamp } from "./geometry.js";
import { counted, coverKeys, keyFrame, keyOn } from "./key_edits.js";
import { advancePaint } from "./paint.js";

/** @typedef {import("./session.js").Session} Session */

/** Only a keyframe follows the end: a longer canvas is meant to show more of anything else. @type {(session: Session, placement: Placement) => void} */
function followEnd(session, placement) {
  if (session.isLone(placement) && session.role(placement) === "picture")
    placement.frame = counted(session, placement.frame);
}

/** With its keys. @type {(session: Session, placement: Placement, frames: number) => void} */
export function moveBy(session, placement, frames) {
  if (!frames) return;
  placement.frame = session.resolve(placement.frame) + frames;
  for (const key of placement.keys) key.frame = keyFrame(session, placement, session.resolve(key.frame) + frames);
  followEnd(session, placement);
}

/** Moves placements and the playhead, as far as all can go. @type {(session: Session, placements: Placement[], frames: number) => void} */
export function shift(session, placements, frames) {
  const at = placements.flatMap((placement) => session.path(placement)).map(({ frame }) => frame);
  const by = clamp(frames, -Math.min(...at), Math.max(0, session.settings.length - 1 - Math.max(...at)));
  if (!at.length || !by) return;
  for (const placement of placements) moveBy(session, placement, by);
  session.seek(session.hand.frame + by);
}

/** One that already ends there is left to follow its file, its keys or the canvas. @type {(session: Session, placement: Placement, stop: number) => void} */
function lastUntil(session, placement, stop) {
  const [start, now] = session.span(placement);
  if (now !== stop) placement[session.isHeld(placement) ? "held_for" : "duration"] = stop - start;
  coverKeys(session, placement);
}

/** Whether its move can be cut between two keys. @type {(placement: Placement) => boolean} */
const glides = ({ keys, pin }) => keys.length > 0 && pin === "every_frame";

/** The rest of its source, paint and fades stays where it is and, with `isCut`, so does its path. @type {(session: Session, placement: Placement, frame: number, isCut: boolean) => void} */
function startAt(session, placement, frame, isCut) {
  const [[start, stop], length] = [session.span(placement), session.info(placement)?.length ?? 1];
  if (isCut && frame > start && placement.keys.length) {
    assignBox(placement, keyOn(session, placement, frame));
    placement.keys = placement.keys.filter((key) => session.resolve(key.frame) > frame);
  }
  placement.frame = frame;
  if (isCut && frame < start && placement.keys.length) {
    // A key where it started, without a share of the move that follows.
    const { keys } = placement;
    placement.keys = [];
    keyOn(session, placement, start);
    placement.keys.push(...keys);
  }
  const trim = Math.min(placement.trim + frame - start, length - 1);
  if (length > 1)
    Object.assign(placement, { trim, duration: session.isHeld(placement) ? (placement.duration ?? 1) : stop - frame });
  else advancePaint(placement, frame - start);
  placement.split_before &&= Math.max(0, placement.split_before + frame - start);
  lastUntil(session, placement, stop);
}

/** Drops the keys from `stop` on, and keeps the move towards them. @type {(session: Session, placement: Placement, stop: number) => void} */
function endPath(session, placement, stop) {
  const isKept = (/** @type {PathKey} */ key) => session.resolve(key.frame) < stop;
  if (glides(placement) && !placement.keys.every(isKept) && stop - 1 > session.resolve(placement.frame))
    keyOn(session, placement, stop - 1);
  placement.keys = placement.keys.filter(isKept);
}

/** With any move, which keeps its pace. @type {(session: Session, placement: Placement, stop: number) => void} */
export function endAt(session, placement, stop) {
  endPath(session, placement, stop);
  lastUntil(session, placement, stop);
}

/** Trims a clip. A still's start is its first key, which moves. @type {(session: Session, placement: Placement, frame: number) => void} */
export function setStart(session, placement, frame) {
  const [[start, stop], length] = [session.span(placement), session.info(placement)?.length ?? 1];
  const [isCut, key] = [length > 1 && glides(placement), session.path(placement)[1]?.frame];
  const last = Math.min(key === undefined ? stop : key + Number(isCut), session.settings.length) - 1;
  const [low, high] = length > 1 ? [start - placement.trim, start + length - 1 - placement.trim] : [0, last];
  const first = clamp(frame, Math.max(0, low), Math.min(last, high));
  session.seek(first);
  if (first === start) return;
  startAt(session, placement, first, isCut);
  followEnd(session, placement);
}

/** Trims a clip, or holds a still or a clip's last frame. @type {(session: Session, placement: Placement, stop: number) => void} */
export function setStop(session, placement, stop) {
  const [[start, old], { length }] = [session.span(placement), session.settings];
  const wanted = Math.max(start + 1, Math.min(stop, length));
  if (wanted !== Math.min(old, length)) lastUntil(session, Object.assign(placement, NOT_HELD), wanted);
  placement.split_after &&= Math.max(0, placement.split_after + old - session.span(placement)[1]);
  session.seek(Math.min(session.span(placement)[1], length) - 1);
}

/** The playhead or, for what is known only at its keys, the next of those. @type {(session: Session, placement: Placement) => number | undefined} */
export function splitFrame(session, placement) {
  const [[start, stop], { frame }] = [session.span(placement), session.hand];
  if (frame <= start || frame >= Math.min(stop, session.settings.length) || !session.info(placement)) return undefined;
  return placement.pin === "keys" ? session.path(placement).find((key) => key.frame >= frame)?.frame : frame;
}

/** Gives the later part. @type {(session: Session, earlier: Placement, frame: number) => Placement} */
function splitOff(session, earlier, frame) {
  const [later, [start, stop], info] = [structuredClone(earlier), session.span(earlier), session.info(earlier)];
  const [[rises, falls], origin] = [session.fadeSpan(earlier), start - earlier.trim];
  const soundEnd = info?.sound ? origin + info.sound.seconds * session.settings.fps : falls;
  const [isRising, isFalling] = [frame < rises + earlier.fade_in, frame > Math.min(falls, soundEnd) - earlier.fade_out];
  const after = stop + earlier.split_after - frame;
  startAt(session, later, frame, true);
  endPath(session, earlier, frame);
  earlier[session.isHeld(earlier) ? "held_for" : "duration"] = frame - start;
  // A part knows of the rest only where that matters: to go on with a fade, or so as not to become a lone keyframe.
  if (!isRising) later.fade_in = 0;
  if (!isFalling) earlier.fade_out = 0;
  later.split_before = later.fade_in || stop - frame === 1 ? frame - rises : 0;
  earlier.split_after = earlier.fade_out || frame - start === 1 ? after : 0;
  // Where a clip only holds its last frame, its sound is over.
  if (info?.sound && frame >= origin + info.length && later.sound === "play") later.sound = "generate";
  return later;
}

/** Each selected placement in two, which show and play what the one did. @type {(session: Session) => void} */
export function split(session) {
  const { placements } = session.layout;
  const laters = session.editable.flatMap((placement) => {
    const frame = splitFrame(session, placement);
    const later = frame === undefined ? [] : [splitOff(session, placement, frame)];
    placements.splice(placements.indexOf(placement) + 1, 0, ...later);
    return later;
  });
  session.select(laters);
}

/** Copies, which start at `frame` if one is given. A move that would pass the end stops there. @type {(session: Session, placements: Placement[], frame?: number) => void} */
export function addCopies(session, placements, frame) {
  const copies = placements.map((placement) => ({ ...structuredClone(placement), locked: false }));
  for (const copy of session.layout.camera.length ? [] : copies) endHold(copy);
  add(session, copies);
  if (frame === undefined) return;
  const by = frame - Math.min(...copies.map((copy) => session.resolve(copy.frame)));
  for (const copy of copies) {
    moveBy(session, copy, by);
    const [[start, stop], { length }] = [session.span(copy), session.settings];
    if (start >= length) continue;
    endPath(session, copy, length);
    if (session.span(copy)[1] < Math.min(stop, length)) lastUntil(session, copy, length);
  }
}
