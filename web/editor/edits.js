// Changes to placements. Like all edits, they run inside a gesture.

import { BOX_FIELDS, boxOf, clamp, fitted, invert, multiply, onto, subBox } from "./geometry.js";
import { limited, make, rules } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

export const FULL = { x: 0, y: 0, width: 1, height: 1, rotation: 0 };

/** @type {(box: Box) => boolean} */
export const isFull = (box) => BOX_FIELDS.every((field) => box[field] === FULL[field]);

/** The one at the playhead. @type {<Key extends { frame: number }>(session: Session, keys: Key[]) => Key | undefined} */
export const keyHere = (session, keys) => keys.find((key) => session.resolve(key.frame) === session.hand.frame);

/** What is on the last frame follows the end, as does what was counted from it. @type {(session: Session, frame: number, old?: number) => number} */
export function counted(session, frame, old = 0) {
  const { length } = session.settings;
  return frame < length && frame > 0 && (old < 0 || frame === length - 1) ? frame - length : frame;
}

/** @type {<Key extends { frame: number }>(session: Session, keys: Key[], key: Key) => Key} */
export function insertKey(session, keys, key) {
  keys.push(key);
  keys.sort((a, b) => session.resolve(a.frame) - session.resolve(b.frame));
  return key;
}

/** Between its neighbours, and with the playhead. @type {(session: Session, keys: { frame: number }[], index: number, frame: number, earliest?: number) => void} */
export function moveKey(session, keys, index, frame, earliest = 0) {
  const at = session.resolved(keys);
  const [low, high] = [
    index ? at[index - 1].frame + 1 : earliest,
    (at[index + 1]?.frame ?? session.settings.length) - 1,
  ];
  session.hand.frame = Math.max(low, Math.min(frame, high, session.settings.length - 1));
  keys[index].frame = counted(session, session.hand.frame, keys[index].frame);
}

/** The key at the playhead, made if need be. @type {(session: Session, placement: Placement) => PathKey} */
export function addKey(session, placement) {
  const { frame } = session.hand;
  if (frame <= session.resolve(placement.frame)) return placement;
  const fresh = { frame: counted(session, frame), ...session.box(placement) };
  const key = keyHere(session, placement.keys) ?? insertKey(session, placement.keys, make("LayoutKey", fresh));
  coverKeys(session, placement);
  return key;
}

/** @type {(session: Session, placement: Placement) => void} */
export function coverKeys(session, placement) {
  const [start, stop] = session.span(placement);
  if (placement.duration !== null) placement.duration = stop - start;
}

/** @type {(key: Box, box: Partial<Box>) => void} */
export function assignBox(key, box) {
  for (const field of BOX_FIELDS) key[field] = limited("LayoutKey", field, box[field] ?? key[field]);
}

/** Once a placement has keys, a change makes one at the playhead. @type {(session: Session, placement: Placement, box: Partial<Box>) => void} */
export function setBox(session, placement, box) {
  if (session.isPlaced(placement)) assignBox(placement.keys.length ? addKey(session, placement) : placement, box);
}

/** To a part of its source. The picture stays where it is while its box closes in, at every key. @type {(session: Session, placement: Placement, part: Rect) => void} */
export function cropTo(session, placement, part) {
  const size = session.info(placement)?.size;
  if (!size || Math.min(part[2], part[3]) < 0.005) return;
  for (const key of [...placement.keys, placement]) {
    const { shown, filled } = fitted(placement, size, key, session.aspect);
    const [width, , , height, x, y] = multiply(multiply(onto(filled), invert(onto(shown))), onto(part));
    assignBox(key, subBox(boxOf(key), [x, y, width, height], session.aspect));
  }
  const cuts = [part[0], part[1], 1 - part[0] - part[2], 1 - part[1] - part[3]];
  const [left, top, right, bottom] = cuts.map((cut) => limited("Crop", "left", cut));
  placement.crop = { left, top, right, bottom };
}

/** Moves placements in time with their keys and the playhead, as far as all can go. @type {(session: Session, placements: Placement[], frames: number) => void} */
export function shift(session, placements, frames) {
  const all = placements.flatMap((placement) => [placement, ...placement.keys]);
  const at = all.map((key) => session.resolve(key.frame));
  const by = clamp(frames, -Math.min(...at), Math.max(0, session.settings.length - 1 - Math.max(...at)));
  if (!all.length || !by) return;
  all.forEach((key, index) => (key.frame = counted(session, at[index] + by, key.frame)));
  session.seek(session.hand.frame + by);
}

/** Moves the start and leaves the rest where it is. @type {(session: Session, placement: Placement, frame: number) => void} */
export function setStart(session, placement, frame) {
  const [start, stop] = session.span(placement);
  const length = session.info(placement)?.length ?? 1;
  const last = Math.min(session.path(placement)[1]?.frame ?? stop, session.settings.length) - 1;
  const [low, high] = length > 1 ? [start - placement.trim, start + length - 1 - placement.trim] : [0, last];
  const first = clamp(frame, Math.max(0, low), Math.min(last, high));
  Object.assign(placement, { frame: counted(session, first, placement.frame), duration: stop - first });
  if (length > 1) placement.trim += first - start;
  else delayPaint(placement, start - first);
  session.seek(first);
}

/** A still's paint counts its frames from the placement's start. @type {(placement: Placement, frames: number) => void} */
function delayPaint({ paint }, frames) {
  retimePaint(paint, (frame) => frame + frames);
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

/** Trims a clip, or holds a still or a clip's last frame. @type {(session: Session, placement: Placement, stop: number) => void} */
export function setStop(session, placement, stop) {
  placement.duration = Math.max(1, Math.min(stop, session.settings.length) - session.resolve(placement.frame));
  coverKeys(session, placement);
  session.seek(session.span(placement)[1] - 1);
}

/** On top, and selected. @type {(session: Session, placements: Placement[]) => void} */
export function add(session, placements) {
  const most = rules("Layout", "placements").maxItems;
  const fitting = placements.slice(0, most - session.layout.placements.length);
  if (fitting.length < placements.length) session.notice = `A canvas holds at most ${most} placements.`;
  session.layout.placements.push(...fitting);
  session.select(fitting);
}

/** A box of a picture's shape, within another and about its middle. @type {(session: Session, size: Point, within: Box) => Box} */
export function shaped(session, size, within) {
  const wider = size[0] / size[1] / ((session.aspect * within.width) / within.height);
  const [width, height] = [Math.min(1, wider), Math.min(1, 1 / wider)];
  return subBox(within, [(1 - width) / 2, (1 - height) / 2, width, height], session.aspect);
}

/**
 * A picture of the canvas's shape fills it, and any clip fits in it. Another arrives at its own shape, around `centre`.
 * @type {(session: Session, file: string, info: Info, frame: number, centre: Point) => Placement}
 */
export function placementFor(session, file, { size, sheet }, frame, [x, y]) {
  const placement = make("LayoutPlacement", { file, frame: counted(session, frame) });
  const { width: across, height: down } = session.settings;
  const isAlike = Math.abs(size[0] / size[1] / session.aspect - 1) <= 0.05;
  if (sheet > 1 && !isAlike) placement.fit = "contain";
  if (sheet !== 1 || (isAlike && size[0] >= across / 2)) return placement;
  const scale = Math.min(1, (0.6 * across) / size[0], (0.6 * down) / size[1]);
  const [width, height] = [(size[0] * scale) / across, (size[1] * scale) / down];
  assignBox(placement, {
    x: clamp(x - width / 2, 0, 1 - width),
    y: clamp(y - height / 2, 0, 1 - height),
    width,
    height,
  });
  return placement;
}

/** The new picture shows whole. What was cropped or painted on the old one goes. @type {(session: Session, placement: Placement, file: string, info: Info) => void} */
export function replaceFile(session, placement, file, info) {
  const old = session.info(placement);
  if (session.layout.like === placement.file && placement.file !== null) session.layout.like = file;
  Object.assign(placement, { file, socket: null, trim: Math.min(placement.trim, info.length - 1) });
  if (!info.sheet)
    Object.assign(placement, FULL, { keys: [], role: placement.role === "reference" ? "reference" : null });
  if (!old || !info.sheet || Math.abs(info.size[0] / info.size[1] / (old.size[0] / old.size[1]) - 1) < 0.01) return;
  Object.assign(placement, { crop: make("Crop", {}), paint: make("Paint", {}) });
  const keys = [placement, ...placement.keys];
  if (placement.fit === "contain" || keys.every(isFull)) return;
  for (const key of keys) assignBox(key, shaped(session, info.size, boxOf(key)));
}

/** Without the settings that mean nothing in it. @type {(session: Session, placement: Placement, role: Role) => void} */
export function setRole(session, placement, role) {
  const info = session.info(placement);
  placement.role = role === (info?.sheet === 0 ? "sound" : "picture") ? null : role;
  if (!session.isPlaced(placement)) Object.assign(placement, FULL, { keys: [], pin: "every_frame" });
  if (role === "reference") Object.assign(placement, { frame: 0, duration: null });
  if (role === "sound") placement.strength = Math.ceil(placement.strength);
  if (role !== "picture") placement.erases = false;
  if (!canFade(session, placement)) Object.assign(placement, { fade_in: 0, fade_out: 0 });
}

/** @type {(session: Session, placement: Placement) => boolean} */
export const canFade = (session, placement) =>
  session.role(placement) === "overlay" ||
  (Boolean(session.info(placement)?.sound) && ["picture", "sound"].includes(session.role(placement)));

/** @type {(session: Session, placement: Placement) => boolean} */
export const canSplit = (session, placement) =>
  session.span(placement)[0] < session.hand.frame && session.hand.frame < session.span(placement)[1];

/** In two at the playhead, which show what the one did. @type {(session: Session) => void} */
export function split(session) {
  const { frame } = session.hand;
  const { placements } = session.layout;
  const laters = session.editable
    .filter((placement) => canSplit(session, placement))
    .map((placement) => {
      const [later, [start]] = [structuredClone(placement), session.span(placement)];
      const [before, here] = [session.box(placement, frame - 1), session.box(placement)];
      later.duration = session.span(placement)[1] - start;
      later.keys = later.keys.filter((key) => session.resolve(key.frame) > frame);
      assignBox(later, here);
      setStart(session, later, frame);
      const moves = placement.keys.some((key) => session.resolve(key.frame) >= frame);
      placement.keys = placement.keys.filter((key) => session.resolve(key.frame) < frame - Number(moves));
      if (moves && frame - 1 > start) placement.keys.push(make("LayoutKey", { frame: frame - 1, ...before }));
      Object.assign(placement, { duration: frame - start, fade_out: 0 });
      placements.splice(placements.indexOf(placement) + 1, 0, Object.assign(later, { fade_in: 0 }));
      return later;
    });
  session.select(laters);
}

/** Copies, which start at `frame` if one is given. @type {(session: Session, placements: Placement[], frame?: number) => void} */
export function addCopies(session, placements, frame) {
  const copies = placements.map((placement) => ({ ...structuredClone(placement), locked: false }));
  add(session, copies);
  if (frame === undefined || !copies.length) return;
  shift(session, copies, frame - Math.min(...copies.map((copy) => session.resolve(copy.frame))));
  session.seek(frame);
}

/** One layer up (1) or down (-1). @type {(session: Session, step: number) => void} */
export function restack(session, step) {
  const { placements } = session.layout;
  const chosen = session.selection;
  for (const index of session.hand.selected.toSorted((a, b) => (b - a) * step)) {
    const neighbour = placements[index + step];
    if (neighbour && !chosen.includes(neighbour))
      [placements[index], placements[index + step]] = [neighbour, placements[index]];
  }
  session.select(chosen);
}
