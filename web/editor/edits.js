// Every change to a layout. These only change `session.layout`; the caller commits.

import { BOX_FIELDS, clamp } from "./geometry.js";
import { boxValue, newPlacement, rules } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** @type {(session: Session, placement: Placement) => PathKey | undefined} */
export const keyHere = (session, placement) =>
  placement.keys.find((key) => session.resolve(key.frame) === session.view.frame);

/** The key at the playhead, made if need be. @type {(session: Session, placement: Placement) => PathKey} */
export function addKey(session, placement) {
  const { frame } = session.view;
  if (frame <= session.resolve(placement.frame)) return placement;
  let key = keyHere(session, placement);
  if (!key) {
    key = { frame, ...session.box(placement), easing: "linear" };
    placement.keys = [...placement.keys, key].sort((a, b) => session.resolve(a.frame) - session.resolve(b.frame));
    coverKeys(session, placement);
  }
  return key;
}

/** @type {(session: Session, placement: Placement) => void} */
export function coverKeys(session, placement) {
  const [start, stop] = session.span(placement);
  if (placement.duration !== null) placement.duration = stop - start;
}

/** @type {(key: Box, box: Partial<Box>) => void} */
export function assignBox(key, box) {
  for (const field of BOX_FIELDS) key[field] = boxValue(field, box[field] ?? key[field]);
}

/** Once a placement has keys, a change makes one at the playhead. @type {(session: Session, placement: Placement, box: Partial<Box>) => void} */
export const setBox = (session, placement, box) =>
  assignBox(placement.keys.length ? addKey(session, placement) : placement, box);

/** Moves placements in time with their keys, as far as all can go. @type {(session: Session, placements: Placement[], frames: number) => number} */
export function shift(session, placements, frames) {
  const all = placements.flatMap((placement) => [placement, ...placement.keys]);
  const at = all.map((key) => session.resolve(key.frame));
  const by = clamp(frames, -Math.min(...at), Math.max(0, session.settings.length - 1 - Math.max(...at)));
  if (by) all.forEach((key, index) => (key.frame = at[index] + by));
  return by;
}

/** Moves the start and leaves the rest where it is. @type {(session: Session, placement: Placement, frame: number) => void} */
export function setStart(session, placement, frame) {
  const [start, stop] = session.span(placement);
  const length = session.info(placement)?.length ?? 1;
  const last = Math.min(session.path(placement)[1]?.frame ?? stop, session.settings.length) - 1;
  const [low, high] = length > 1 ? [start - placement.trim, start + length - 1 - placement.trim] : [0, last];
  placement.frame = clamp(frame, Math.max(0, low), Math.min(last, high));
  placement.duration = stop - placement.frame;
  if (length > 1) placement.trim += placement.frame - start;
}

/** Trims a clip, or holds a still or a clip's last frame. @type {(session: Session, placement: Placement, stop: number) => void} */
export function setStop(session, placement, stop) {
  placement.duration = Math.max(1, Math.min(stop, session.settings.length) - session.resolve(placement.frame));
  coverKeys(session, placement);
}

/** @type {(session: Session, placements: Placement[]) => void} */
export function add(session, placements) {
  const room = rules("Layout", "placements").maxItems - session.layout.placements.length;
  if (placements.length > room) session.notice = "A canvas holds at most 2,000 placements.";
  session.layout.placements.push(...placements.slice(0, room));
  session.select(placements.slice(0, room));
}

/**
 * A picture of the canvas's shape fills it; any other arrives at its own shape, around `centre`.
 * @type {(session: Session, file: string, size: Point, centre: Point) => Placement}
 */
export function placementFor(session, file, size, [x, y]) {
  const placement = newPlacement({ file, frame: session.view.frame });
  const { width: across, height: down } = session.settings;
  if (Math.abs(size[0] / size[1] / session.aspect - 1) > 0.05 || size[0] < across / 2) {
    const scale = Math.min(1, (0.6 * across) / size[0], (0.6 * down) / size[1]);
    const [width, height] = [(size[0] * scale) / across, (size[1] * scale) / down];
    assignBox(placement, {
      x: clamp(x - width / 2, 0, 1 - width),
      y: clamp(y - height / 2, 0, 1 - height),
      width,
      height,
    });
  }
  return placement;
}

/** @type {(session: Session) => void} */
export function duplicate(session) {
  const copies = structuredClone(session.selection);
  add(session, copies);
  if (copies.length) session.seek(session.view.frame + shift(session, copies, 1));
}

/** @type {(session: Session) => void} */
export function remove(session) {
  const { layout, selection, view } = session;
  layout.placements = layout.placements.filter((placement) => !selection.includes(placement));
  layout.prompts = layout.prompts.filter((_, index) => index !== view.prompt);
  session.select([]);
}

/** One layer up (1) or down (-1). @type {(session: Session, step: number) => void} */
export function restack(session, step) {
  const { placements } = session.layout;
  const chosen = session.selection;
  for (const index of session.view.selected.toSorted((a, b) => (b - a) * step)) {
    const neighbour = placements[index + step];
    if (neighbour && !chosen.includes(neighbour))
      [placements[index], placements[index + step]] = [neighbour, placements[index]];
  }
  session.select(chosen);
}

/** The frames around `frame` that no other prompt holds. @type {(session: Session, frame: number, own?: PromptRange) => Point} */
export function promptRoom(session, frame, own) {
  const others = session.layout.prompts.filter((prompt) => prompt !== own);
  const before = others.map(({ last }) => session.resolve(last) + 1).filter((edge) => edge <= frame);
  const after = others.map(({ first }) => session.resolve(first) - 1).filter((edge) => edge >= frame);
  return [Math.max(0, ...before), Math.min(session.settings.length - 1, ...after)];
}

/** Selects the prompt at the playhead, making one if there is none. @type {(session: Session) => void} */
export function addPrompt(session) {
  const { prompts } = session.layout;
  const { frame } = session.view;
  const here = prompts.findIndex(
    ({ first, last }) => session.resolve(first) <= frame && frame <= session.resolve(last),
  );
  if (here < 0) prompts.push({ first: frame, last: promptRoom(session, frame)[1], text: "" });
  session.select([]);
  session.view.prompt = here < 0 ? prompts.length - 1 : here;
}
