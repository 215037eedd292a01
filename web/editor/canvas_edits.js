// Changes to the canvas as a whole: its size, length and rate, its camera, prompts and markers.

import { assignBox, counted, coverKeys, insertKey, isFull, keyHere, retimePaint } from "./edits.js";
import { clamp } from "./geometry.js";
import { limited, make } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** Each box keeps its shape and its middle. One that was the whole canvas still is. @type {(session: Session, width: number, height: number) => void} */
export function setSize(session, width, height) {
  const { settings, layout } = session;
  const [across, down] = [width / settings.width, height / settings.height];
  // Width and height are typed one after the other, so the scale must not depend on the way there.
  const even = Math.sqrt(across * down);
  for (const keys of layout.placements.map((placement) => [placement, ...placement.keys])) {
    for (const key of keys.every(isFull) ? [] : keys) {
      const [wide, high] = [(key.width * even) / across, (key.height * even) / down];
      assignBox(key, {
        x: key.x + (key.width - wide) / 2,
        y: key.y + (key.height - high) / 2,
        width: wide,
        height: high,
      });
    }
  }
  Object.assign(layout, { width, height });
}

/** Prompts and markers end with the canvas. A placement past the end stays, in reach on the timeline. @type {(session: Session, length: number) => void} */
export function setLength(session, length) {
  const { layout } = session;
  const all = layout.prompts.length;
  layout.length = length;
  for (const frames of [...layout.prompts, ...layout.take.redo, ...layout.take.locked]) {
    if (frames.last >= length) frames.last = -1;
    if (frames.first < -length) frames.first = 0;
  }
  const remains = (/** @type {Frames} */ frames) => session.between(frames)[0] < session.between(frames)[1];
  layout.prompts = layout.prompts.filter(remains);
  Object.assign(layout.take, { redo: layout.take.redo.filter(remains), locked: layout.take.locked.filter(remains) });
  layout.markers = layout.markers.filter((frame) => frame < length);
  session.notice = layout.prompts.length < all ? "Prompts past the new end were removed. Undo brings them back." : "";
}

/** Everything stays at its time in seconds. @type {(session: Session, fps: number) => void} */
export function setRate(session, fps) {
  const { layout, settings } = session;
  const to = (/** @type {number} */ frames) => Math.round((frames * fps) / settings.fps);
  const length = limited("Layout", "length", to(settings.length));
  const moment = (/** @type {number} */ frame) => (frame < 0 ? to(frame + 1) - 1 : Math.min(to(frame), length - 1));
  /** @type {<Key extends { frame: number }>(keys: Key[], after: number) => Key[]} */
  const retimed = (keys, after) =>
    keys
      .map((key) => ({ ...key, frame: moment(key.frame) }))
      .filter(({ frame }, index, all) => session.resolve(frame) > after && frame !== all[index + 1]?.frame);
  Object.assign(layout, { fps }, layout.length === undefined ? {} : { length });
  for (const placement of layout.placements) {
    const { frame, duration, trim, fade_in, fade_out } = placement;
    // A lone keyframe stays one.
    const lasts = duration && (duration === 1 ? 1 : Math.max(1, to(frame + duration) - to(frame)));
    Object.assign(placement, { frame: moment(frame), duration: lasts, trim: to(trim) });
    Object.assign(placement, { fade_in: to(fade_in), fade_out: to(fade_out) });
    placement.keys = retimed(placement.keys, session.resolve(placement.frame));
    coverKeys(session, placement);
    retimePaint(placement.paint, to);
  }
  for (const prompt of layout.prompts)
    Object.assign(prompt, { first: moment(prompt.first), last: to(prompt.last + 1) - 1 });
  Object.assign(layout, { camera: retimed(layout.camera, -1), take: make("LayoutTake", {}) });
  layout.markers = [...new Set(layout.markers.map(moment))];
  layout.prompts = layout.prompts.filter((prompt) => session.between(prompt)[0] < session.between(prompt)[1]);
  session.hand.frame = moment(session.hand.frame);
}

/** A clip's size, length and rate, a picture's size, or a sound's length. @type {(session: Session, placement: Placement) => void} */
export function takeCanvasFrom(session, placement) {
  const info = session.info(placement);
  if (!info) return;
  if (info.fps) setRate(session, limited("Layout", "fps", info.fps));
  if (info.sheet) {
    setSize(session, limited("Layout", "width", info.size[0]), limited("Layout", "height", info.size[1]));
    Object.assign(placement, { x: 0, y: 0, width: 1, height: 1, rotation: 0, keys: [] });
  }
  if (info.sheet === 1) return;
  Object.assign(placement, { frame: 0, duration: null });
  setLength(session, limited("Layout", "length", info.ownLength - placement.trim));
}

/** The key at the playhead. The first holds each lone keyframe, so that the camera has something to move over. @type {(session: Session, box: Box) => CameraKey} */
export function setCamera(session, box) {
  const { camera, placements } = session.layout;
  const { frame } = session.hand;
  for (const placement of camera.length ? [] : placements) {
    const [start, stop] = session.span(placement);
    if (session.role(placement) === "picture" && stop - start === 1 && start < session.settings.length)
      placement.duration = session.settings.length - start;
  }
  if (!camera.length && frame) camera.push(make("CameraKey", { frame: 0 }));
  const key =
    keyHere(session, camera) ?? insertKey(session, camera, make("CameraKey", { frame: counted(session, frame) }));
  const [zoom, middle] = [box.width, [box.x + box.width / 2, box.y + box.height / 2]];
  for (const [name, value] of Object.entries({
    pan: 0.5 - middle[0],
    tilt: middle[1] - 0.5,
    zoom,
    roll: -box.rotation,
  }))
    Object.assign(key, { [name]: limited("CameraKey", name, value) });
  return key;
}

/** The first and last frames around `frame` that no other prompt holds. @type {(session: Session, frame: number, own?: PromptRange) => Point} */
function promptRoom(session, frame, own) {
  const others = session.layout.prompts.filter((prompt) => prompt !== own).map((prompt) => session.between(prompt));
  const before = others.map(([, stop]) => stop).filter((edge) => edge <= frame);
  const after = others.map(([start]) => start - 1).filter((edge) => edge >= frame);
  return [Math.max(0, ...before), Math.min(session.settings.length - 1, ...after)];
}

/** Moves the selected prompt or one of its ends, as far as its neighbours allow. @type {(session: Session, part: "start" | "stop" | "body", frames: number) => void} */
export function movePrompt(session, part, frames) {
  const { prompt } = session;
  if (!prompt) return;
  const [first, stop] = session.between(prompt);
  const [low, high] = promptRoom(session, first, prompt);
  const by = clamp(
    frames,
    part === "stop" ? first + 1 - stop : low - first,
    part === "start" ? stop - 1 - first : high + 1 - stop,
  );
  if (part !== "stop") prompt.first = first + by;
  if (part !== "start") prompt.last = counted(session, stop - 1 + by);
}

/** Selects the prompt that starts at the playhead. One that runs through it is ended there. @type {(session: Session) => void} */
export function addPrompt(session) {
  const { prompts } = session.layout;
  const frame = Math.min(session.hand.frame, session.settings.length - 1);
  const here = prompts.find((prompt) => session.between(prompt)[0] <= frame && frame < session.between(prompt)[1]);
  if (here && session.resolve(here.first) === frame) return session.select([], prompts.indexOf(here));
  prompts.push(
    make("LayoutPrompt", { first: frame, last: here?.last ?? counted(session, promptRoom(session, frame)[1]) }),
  );
  if (here) here.last = frame - 1;
  session.select([], prompts.length - 1);
}

/** @type {(session: Session) => void} */
export function toggleMarker({ layout, hand }) {
  const others = layout.markers.filter((frame) => frame !== hand.frame);
  layout.markers = others.length < layout.markers.length ? others : [...others, hand.frame].sort((a, b) => a - b);
}
