// Adding, moving and removing the keys of a placement or the camera. A new key leaves the move as it was.

import { make } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

export const WHOLE_EASING = { ease_from: 0, ease_to: 1 };

/** The one at the playhead. @type {<Key extends { frame: number }>(session: Session, keys: Key[]) => Key | undefined} */
export const keyHere = (session, keys) => keys.find((key) => session.resolve(key.frame) === session.hand.frame);

/** The last frame as -1, so that what is on it follows the end. @type {(session: Session, frame: number) => number} */
export const counted = (session, frame) => (frame > 0 && frame === session.settings.length - 1 ? -1 : frame);

/** A clip's keys belong to its frames, and one that followed the end would freeze it. @type {(session: Session, placement: Placement, frame: number) => number} */
export const keyFrame = (session, placement, frame) => (session.isStill(placement) ? counted(session, frame) : frame);

/** It takes over the part of the next key's easing that lies before it. @type {<Key extends Eased>(session: Session, keys: Key[], key: Key, start?: number) => Key} */
export function insertKey(session, keys, key, start) {
  const frame = session.resolve(key.frame);
  const index = keys.findLastIndex((other) => session.resolve(other.frame) < frame) + 1;
  const [from, next] = [index ? session.resolve(keys[index - 1].frame) : start, keys[index]];
  if (next && from !== undefined) {
    const along = (frame - from) / (session.resolve(next.frame) - from);
    key.easing = next.easing;
    if (next.easing.startsWith("ease")) {
      key.ease_from = next.ease_from;
      key.ease_to = next.ease_from += (next.ease_to - next.ease_from) * along;
    }
  }
  keys.splice(index, 0, key);
  return key;
}

/** The next key takes back any part of its easing. @type {(keys: Eased[], index: number) => void} */
export function removeKey(keys, index) {
  const [[key], next] = [keys.splice(index, 1), keys[index]];
  if (next?.easing === key.easing && next.ease_from === key.ease_to) next.ease_from = key.ease_from;
}

/** The playhead goes as near to `frame` as a key can between its neighbours. @type {(session: Session, keys: { frame: number }[], index: number, frame: number, earliest?: number) => number} */
export function seekBetween(session, keys, index, frame, earliest = 0) {
  const [at, { length }] = [session.resolved(keys), session.settings];
  const [low, high] = [
    index ? at[index - 1].frame + 1 : earliest,
    Math.min(at[index + 1]?.frame ?? length, length) - 1,
  ];
  return (session.hand.frame = Math.max(low, Math.min(frame, high)));
}

/** Its key on a frame after its start, made if need be. @type {(session: Session, placement: Placement, frame: number) => PathKey} */
export function keyOn(session, placement, frame) {
  const at = session.resolve(frame);
  const fresh = make("LayoutKey", { frame, ...session.box(placement, at) });
  const found = placement.keys.find((key) => session.resolve(key.frame) === at);
  return found ?? insertKey(session, placement.keys, fresh, session.resolve(placement.frame));
}

/** The key at the playhead, made if need be. @type {(session: Session, placement: Placement) => Box} */
export function addKey(session, placement) {
  const { frame } = session.hand;
  if (frame <= session.resolve(placement.frame)) return placement;
  const key = keyOn(session, placement, keyFrame(session, placement, frame));
  coverKeys(session, placement);
  return key;
}

/** It lasts at least to its last key. @type {(session: Session, placement: Placement) => void} */
export function coverKeys(session, placement) {
  const frames = session.path(placement).map(({ frame }) => frame);
  placement.duration &&= Math.max(placement.duration, frames[frames.length - 1] - frames[0] + 1);
}
