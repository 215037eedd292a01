// Changes to the canvas as a whole: its size and length, its camera, prompts and markers.

import { assignBox, FULL, isFull } from "./boxes.js";
import { endHold } from "./edits.js";
import { setRate } from "./frame_rate.js";
import { fold, keepFraming, unfoldForCamera } from "./framing.js";
import { boxOf, clamp, croppedSize } from "./geometry.js";
import { counted, coverKeys, insertKey, keyHere } from "./key_edits.js";
import { limited, make } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** All that a new size depends on or changes, as text. @type {(session: Session) => string} */
const geometryOf = ({ settings: { width, height }, layout: { placements, camera } }) =>
  JSON.stringify({
    size: { width, height },
    boxes: placements.map((placement) => [placement, ...placement.keys].map(boxOf)),
    camera,
    sources: placements.map(({ file, socket, crop, fit, role, hidden }) => [file, socket, crop, fit, role, hidden]),
  });

/** For each geometry that new sizes led to, the one before them. @type {WeakMap<Session, Map<string, string>>} */
const origins = new WeakMap();

/**
 * Width and height are typed one after the other, and the size in between may have no room for a framing. So sizes that
 * follow each other all start from the first.
 * @type {(session: Session, width: number, height: number) => void}
 */
export function setSize(session, width, height) {
  const [{ layout }, known] = [session, origins.get(session) ?? new Map()];
  const origin = known.get(geometryOf(session)) ?? geometryOf(session);
  const { size, boxes, camera } = JSON.parse(origin);
  Object.assign(layout, size, { camera });
  layout.placements.forEach((p, index) => [p, ...p.keys].forEach((key, n) => Object.assign(key, boxes[index][n])));
  resize(session, width, height);
  origins.set(session, known.set(geometryOf(session), origin));
}

/** Each box keeps its shape and its middle. One that was the whole canvas still is. @type {(session: Session, width: number, height: number) => void} */
function resize(session, width, height) {
  const { settings, layout } = session;
  const [across, down] = [width / settings.width, height / settings.height];
  const even = Math.sqrt(across * down); // so that going back gives each box its old size
  const reframes = layout.placements.map((placement) => keepFraming(session, placement));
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
  for (const reframe of reframes) reframe();
}

/** Prompts and markers end with the canvas. A placement past the end stays, in reach on the timeline. @type {(session: Session, length: number) => void} */
export function setLength(session, length) {
  const { layout } = session;
  const before = { prompts: layout.prompts.length, markers: layout.markers.length };
  layout.length = length;
  for (const frames of [...layout.prompts, ...layout.take.redo, ...layout.take.locked]) {
    if (frames.last >= length) frames.last = "text" in frames ? -1 : length - 1;
    if (frames.first < -length) frames.first = 0;
  }
  const remains = (/** @type {Frames} */ frames) => session.between(frames)[0] < session.between(frames)[1];
  layout.prompts = layout.prompts.filter(remains);
  Object.assign(layout.take, { redo: layout.take.redo.filter(remains), locked: layout.take.locked.filter(remains) });
  layout.markers = layout.markers.filter((frame) => frame < length);
  for (const placement of layout.placements) coverKeys(session, placement);
  const lost = /** @type {const} */ (["prompts", "markers"]).filter((kind) => layout[kind].length < before[kind]);
  session.notice = lost.length ? `The ${lost.join(" and ")} past the new end were removed. Undo brings them back.` : "";
}

/** A clip's size, length and rate, a picture's size, or a sound's length, as it is cropped and trimmed. @type {(session: Session, placement: Placement) => void} */
export function takeCanvasFrom(session, placement) {
  const [info, { crop, duration }] = [session.info(placement), placement];
  if (!info) return;
  const isOneFrame = info.sheet === 1 || session.isLone(placement) || session.isHeld(placement);
  if (info.fps) setRate(session, limited("Layout", "fps", info.fps));
  if (info.sheet) {
    // On whole pixels, so that it is not resampled.
    const [width, height] = info.size;
    for (const [side, pixels] of /** @type {const} */ ([
      ["left", width],
      ["right", width],
      ["top", height],
      ["bottom", height],
    ]))
      crop[side] = Math.floor(crop[side] * pixels + 0.01) / pixels;
    const [across, down] = croppedSize(crop, info.size).map(Math.round);
    setSize(session, limited("Layout", "width", across), limited("Layout", "height", down));
    Object.assign(placement, FULL, { keys: [] });
  }
  if (isOneFrame) return;
  Object.assign(placement, { frame: 0, duration: duration && placement.duration });
  setLength(session, limited("Layout", "length", placement.duration ?? info.ownLength - placement.trim));
}

/** Its holds go with it. @type {(session: Session) => void} */
export function removeCamera(session) {
  for (const placement of session.layout.placements) {
    endHold(placement);
    fold(session, placement);
  }
  session.layout.camera = [];
}

/** The key at the playhead. The first holds each lone keyframe, so that the camera has something to move over. It sees what overflows the canvas. @type {(session: Session, box: Box) => CameraKey} */
export function setCamera(session, box) {
  const { camera, placements } = session.layout;
  const { frame } = session.hand;
  const isFirst = !camera.length;
  if (isFirst && frame) camera.push(make("CameraKey", { frame: 0 }));
  const key =
    keyHere(session, camera) ?? insertKey(session, camera, make("CameraKey", { frame: counted(session, frame) }));
  for (const placement of isFirst ? placements : []) {
    // A source that is not known yet may be a clip.
    placement.held =
      Boolean(session.info(placement)) && session.role(placement) === "picture" && session.isLone(placement);
    unfoldForCamera(session, placement);
  }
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
export function toggleMarker(session) {
  const { layout, hand } = session;
  const others = layout.markers.filter((frame) => session.resolve(frame) !== hand.frame);
  layout.markers = others.length < layout.markers.length ? others : [...others, hand.frame].sort((a, b) => a - b);
}
