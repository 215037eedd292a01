// A background that is larger than the canvas: bringing the rest of it into reach, and keeping the same part in view.

import { assignBox, FULL, isFull, pictureBox, showsWhole } from "./boxes.js";
import { BOX_FIELDS, cameraBox, clamp, subBox } from "./geometry.js";
import { limited } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** Whether all that `cover` hides lies off the canvas, as with a wide clip on a tall one. @type {(session: Session, placement: Placement) => boolean} */
const overflows = (session, placement) =>
  !showsWhole(session, placement) &&
  [placement, ...placement.keys].every((key) => {
    const whole = pictureBox(session, placement, key);
    /** @type {(from: number, side: number, wholeFrom: number, wholeSide: number) => boolean} */
    const isOff = (from, side, wholeFrom, wholeSide) =>
      (from - wholeFrom < 1e-3 || from < 1e-3) &&
      (wholeFrom + wholeSide - from - side < 1e-3 || from + side > 1 - 1e-3);
    return (
      !key.rotation && isOff(key.x, key.width, whole.x, whole.width) && isOff(key.y, key.height, whole.y, whole.height)
    );
  });

/** The box that a move takes hold of. @type {(session: Session, placement: Placement) => Box} */
export const movedBox = (session, placement) =>
  overflows(session, placement) ? pictureBox(session, placement, session.box(placement)) : session.box(placement);

/** Its box takes in what overflows the canvas, which changes no frame. @type {(session: Session, placement: Placement) => void} */
export function unfold(session, placement) {
  for (const key of overflows(session, placement) ? [placement, ...placement.keys] : [])
    assignBox(key, pictureBox(session, placement, key));
}

/** So that a camera finds all of a background. @type {(session: Session, placement: Placement) => void} */
export function unfoldForCamera(session, placement) {
  if (session.layout.camera.length && session.role(placement) !== "overlay") unfold(session, placement);
}

/** @type {(box: Box) => boolean} */
const fillsCanvas = ({ x, y, width, height, rotation }) =>
  Math.max(x, y, 1 - x - width, 1 - y - height) < 1e-4 && !rotation;

/** Gives where a box of another size shows the same part of itself. @type {(box: Box) => (width: number, height: number) => Box} */
function framingOf(box) {
  const [across, down] = [
    [box.x, box.width],
    [box.y, box.height],
  ].map(([from, side]) => (side > 1.001 ? from / (1 - side) : 0.5));
  return (width, height) => ({ x: across * (1 - width), y: down * (1 - height), width, height, rotation: 0 });
}

/** Whether it fills the canvas at every key. @type {(session: Session, placement: Placement) => boolean} */
const isBackground = (session, placement) =>
  placement.fit === "cover" && Boolean(session.info(placement)) && [placement, ...placement.keys].every(fillsCanvas);

/**
 * As `keepFraming`, for the camera's keys that a background fills. With other layers, which do not move with it, the
 * camera moves only as far as it must to stay on it.
 * @type {(session: Session, placement: Placement) => () => void}
 */
function keepCameraOn(session, placement) {
  const { camera, placements } = session.layout;
  const layers = placements.filter((p) => !p.hidden && session.isPlaced(p) && session.role(p) !== "overlay");
  const seen = (/** @type {CameraKey} */ key) => {
    const own = pictureBox(session, placement, session.box(placement, session.resolve(key.frame)));
    return subBox(cameraBox(key), [own.x, own.y, own.width, own.height], session.aspect);
  };
  const filled = (layers.includes(placement) && isBackground(session, placement) ? camera : [])
    .filter((key) => fillsCanvas(seen(key)))
    .map((key) => ({ key, framing: framingOf(seen(key)) }));
  return () => {
    for (const { key, framing } of filled) {
      const now = seen(key);
      const nearest = { x: clamp(now.x, 1 - now.width, 0), y: clamp(now.y, 1 - now.height, 0) };
      const { x, y } = layers.length === 1 ? framing(now.width, now.height) : nearest;
      key.pan = limited("CameraKey", "pan", key.pan + now.x - x);
      key.tilt = limited("CameraKey", "tilt", key.tilt + y - now.y);
    }
  };
}

/**
 * Gives what to call after a change of its shape or the canvas's. A background that was reframed then still fills the
 * canvas, with the same part in view at each key, its own or the camera's.
 * @type {(session: Session, placement: Placement) => () => void}
 */
export function keepFraming(session, placement) {
  const keys = [placement, ...placement.keys];
  const isReframed = isBackground(session, placement) && !keys.every(isFull) && showsWhole(session, placement);
  const { width } = pictureBox(session, placement, FULL);
  const before = keys.map((key) => ({ key, zoom: key.width / width, framing: framingOf(key) }));
  const moveCamera = keepCameraOn(session, placement);
  return () => {
    if (!session.isPlaced(placement)) return;
    const whole = pictureBox(session, placement, FULL);
    for (const { key, zoom, framing } of isReframed ? before : [])
      assignBox(key, framing(whole.width * zoom, whole.height * zoom));
    unfoldForCamera(session, placement);
    moveCamera();
  };
}

/** The reverse of unfolding, for one that filled the canvas and has not moved since. @type {(session: Session, placement: Placement) => void} */
export function fold(session, placement) {
  const whole = pictureBox(session, placement, FULL);
  if (!placement.keys.length && BOX_FIELDS.every((field) => Math.abs(placement[field] - whole[field]) < 1e-5))
    assignBox(placement, FULL);
}
