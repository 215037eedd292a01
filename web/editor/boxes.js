// A placement's box, and the box that its picture fills.

import { BOX_FIELDS, boxOf, fitted, invert, multiply, onto, subBox } from "./geometry.js";
import { limited } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

export const FULL = { x: 0, y: 0, width: 1, height: 1, rotation: 0 };

/** @type {(box: Box) => boolean} */
export const isFull = (box) => BOX_FIELDS.every((field) => box[field] === FULL[field]);

/** @type {(key: Box, box: Partial<Box>) => void} */
export function assignBox(key, box) {
  for (const field of BOX_FIELDS) key[field] = limited("LayoutKey", field, box[field] ?? key[field]);
}

/** The box that its whole cropped picture fills, of which `cover` may show only a part. @type {(session: Session, placement: Placement, box: Box) => Box} */
export function pictureBox(session, placement, box) {
  const [size, { left, top, right, bottom }] = [session.info(placement)?.size, placement.crop];
  if (!size) return boxOf(box);
  const { shown } = fitted(placement, size, box, session.aspect);
  const [width, , , height, x, y] = multiply(
    invert(onto(shown)),
    onto([left, top, 1 - left - right, 1 - top - bottom]),
  );
  return subBox(box, [x, y, width, height], session.aspect);
}

/** Whether `cover` hides none of it, at any key. @type {(session: Session, placement: Placement) => boolean} */
export const showsWhole = (session, placement) =>
  [placement, ...placement.keys].every((key) => {
    const { width, height } = pictureBox(session, placement, key);
    return width * height < 1.002 * key.width * key.height;
  });
