// The animation keys that are in hand: the camera's, a painted shape's or a placement's, all worked alike.

import { removeCamera, setCamera } from "./canvas_edits.js";
import { addKey, counted, coverKeys, keyFrame, removeKey, seekBetween } from "./key_edits.js";
import { keyShape, paintTime } from "./paint.js";

/**
 * `frames` are the canvas's. `here` is the key at the playhead, which `move` and `remove` act on.
 * @typedef {{ frames: number[], here?: Partial<Eased>, canAdd: boolean, add(): void, move(frame: number): void, remove(): void }} Keys
 */

/** @type {(session: import("./session.js").Session) => Keys | undefined} */
export function keysInHand(session) {
  const { lone, shape, hand } = session;
  /** @type {(keys: { frame: number }[], frames: number[], index: number, own: Pick<Keys, "canAdd" | "add"> & { move(index: number, frame: number): void, remove(index: number): void }) => Keys} */
  const worked = (keys, frames, index, own) => ({
    ...own,
    frames,
    here: keys[index],
    move: (frame) => index >= 0 && frame !== frames[index] && own.move(index, frame),
    remove: () => index >= 0 && own.remove(index),
  });
  if (session.view.tool === "camera") {
    const { camera } = session.layout;
    const frames = session.resolved(camera).map(({ frame }) => frame);
    return worked(camera, frames, frames.indexOf(hand.frame), {
      canAdd: true,
      add: () => setCamera(session, session.cameraBox()),
      move: (index, frame) => (camera[index].frame = counted(session, seekBetween(session, camera, index, frame))),
      remove: (index) => (camera.length > 1 ? removeKey(camera, index) : removeCamera(session)),
    });
  }
  if (!lone || lone.locked || !session.isPlaced(lone)) return undefined;
  const start = session.resolve(lone.frame);
  if (shape) {
    const [origin, { keys }] = [start - lone.trim, shape];
    const index = keys.findIndex(({ frame }) => frame === paintTime(session, lone));
    return worked(
      keys,
      keys.map(({ frame }) => frame + origin),
      index,
      {
        canAdd: true,
        add: () => keyShape(session, {}),
        remove: (at) => keys.splice(at, 1),
        move(at, frame) {
          const [low, high] = [(keys[at - 1]?.frame ?? -1) + 1, (keys[at + 1]?.frame ?? Infinity) - 1];
          session.seek(origin + (keys[at].frame = Math.max(low, Math.min(frame - origin, high))));
        },
      },
    );
  }
  const frames = session.resolved(lone.keys).map(({ frame }) => frame);
  return worked(lone.keys, frames, frames.indexOf(hand.frame), {
    canAdd: hand.frame > start && hand.frame < session.settings.length,
    add: () => addKey(session, lone),
    move(index, frame) {
      lone.keys[index].frame = keyFrame(session, lone, seekBetween(session, lone.keys, index, frame, start + 1));
      coverKeys(session, lone);
    },
    remove: (index) => removeKey(lone.keys, index),
  });
}
