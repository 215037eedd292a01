// Changes to placements' boxes, files and roles. Like all edits, they run inside a gesture.

import { assignBox, FULL, isFull, showsWhole } from "./boxes.js";
import { keepFraming, unfold, unfoldForCamera } from "./framing.js";
import { boxOf, clamp, croppedSize, fitted, invert, multiply, onto, subBox } from "./geometry.js";
import { addKey, counted } from "./key_edits.js";
import { limited, make, rules } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** Once a placement has keys, a change makes one at the playhead. @type {(session: Session, placement: Placement, box: Partial<Box>) => void} */
export function setBox(session, placement, box) {
  if (session.isPlaced(placement)) assignBox(placement.keys.length ? addKey(session, placement) : placement, box);
}

/** Gives its box another shape. A picture that showed whole takes on `fit`, where `cover` would chop it. @type {(session: Session, placement: Placement, box: Partial<Box>, fit: Placement["fit"]) => void} */
export function reshape(session, placement, box, fit) {
  const wasWhole = placement.fit === "cover" && showsWhole(session, placement);
  setBox(session, placement, box);
  if (wasWhole && !showsWhole(session, placement)) placement.fit = fit;
}

/** By fractions of the canvas. What overflowed the canvas comes into view. @type {(session: Session, placement: Placement, by: Point) => void} */
export function moveBox(session, placement, [across, down]) {
  if (Math.hypot(across, down) < 1e-6) return;
  unfold(session, placement);
  const { x, y } = session.box(placement);
  setBox(session, placement, { x: x + across, y: y + down });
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
  const placement = make("LayoutPlacement", { file, frame: sheet === 1 ? counted(session, frame) : frame });
  const { width: across, height: down } = session.settings;
  const isAlike = Math.abs(size[0] / size[1] / session.aspect - 1) <= 0.05;
  if (sheet > 1 && !isAlike) placement.fit = "contain";
  if (sheet !== 1 || (isAlike && size[0] >= across / 2)) {
    unfoldForCamera(session, placement);
    return placement;
  }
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

export const NOT_HELD = { held: false, held_for: null };

/** One that the camera held is a lone keyframe again. @param {Placement} placement */
export function endHold(placement) {
  if (placement.held) Object.assign(placement, NOT_HELD, { split_before: 0, split_after: 0 });
}

/** Its crop, matte and paint stay on the same part of the picture, and its box takes the new shape. @type {(session: Session, placement: Placement, file: string, info: Info) => void} */
export function replaceFile(session, placement, file, info) {
  const reframe = keepFraming(session, placement);
  swapFile(session, placement, file, info);
  reframe();
}

/** @type {(session: Session, placement: Placement, file: string, info: Info) => void} */
function swapFile(session, placement, file, info) {
  const [old, { crop, paint }] = [session.bareAnswer(placement), placement];
  if (session.layout.like === placement.file && placement.file !== null) session.layout.like = file;
  Object.assign(placement, { file, socket: null });
  // A relinked file, or another grade of it, has the same cuts.
  if (old?.ownLength && old.ownLength !== info.ownLength) Object.assign(placement, { cuts: [], not_cuts: [] });
  if (placement.held && placement.duration === null && info.sheet > 1)
    Object.assign(placement, { duration: placement.held_for }, NOT_HELD);
  if (info.sheet !== 1 || placement.matte === null) placement.trim = Math.min(placement.trim, info.length - 1);
  if (!info.sound && placement.role !== "overlay") Object.assign(placement, { fade_in: 0, fade_out: 0 });
  if (!info.sheet) {
    Object.assign(placement, FULL, { keys: [], role: placement.role === "reference" ? "reference" : null });
    Object.assign(placement, { paint: make("Paint", {}), matte: null, erases: false }, NOT_HELD);
    if (paint.shapes.length) session.notice = `${file} is only sound, so the paint is gone. Undo brings it back.`;
  }
  if (!old?.sheet || !info.sheet || Math.abs(info.size[0] / info.size[1] / (old.size[0] / old.size[1]) - 1) < 0.01)
    return;
  if (paint.shapes.length) session.notice = `${file} has another shape. The paint was stretched to it, so check it.`;
  const keys = [placement, ...placement.keys];
  if (placement.fit === "contain" || keys.every(isFull)) return;
  for (const key of keys) assignBox(key, shaped(session, croppedSize(crop, info.size), boxOf(key)));
}

/** Without the settings that mean nothing in it. @type {(session: Session, placement: Placement, role: Role) => void} */
export function setRole(session, placement, role) {
  const [info, [start, stop]] = [session.info(placement), session.span(placement)];
  // As a picture, a still that lasted to the end would last one frame.
  if (
    role === "picture" &&
    session.isPlaced(placement) &&
    session.role(placement) !== role &&
    session.isStill(placement)
  )
    placement.duration ??= stop - start;
  placement.role = role === (info?.sheet === 0 ? "sound" : "picture") ? null : role;
  if (!session.isPlaced(placement)) Object.assign(placement, FULL, { keys: [], pin: "every_frame" });
  if (role === "reference") Object.assign(placement, { frame: 0, duration: null });
  if (role === "sound") placement.strength = Math.ceil(placement.strength);
  if (role !== "picture") Object.assign(placement, { erases: false }, NOT_HELD);
  if (!canFade(session, placement)) Object.assign(placement, { fade_in: 0, fade_out: 0 });
}

/** @type {(session: Session, placement: Placement) => boolean} */
export const canFade = (session, placement) =>
  session.role(placement) === "overlay" ||
  (Boolean(session.info(placement)?.sound) && ["picture", "sound"].includes(session.role(placement)));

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
