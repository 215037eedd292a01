// Boxes, paths and time grids. Mirrors poses.py and time_grids.py in videocanvas_core/units; one table tests both.

/** @type {Rect} */
export const WHOLE = [0, 0, 1, 1];
export const BOX_FIELDS = /** @type {const} */ (["x", "y", "width", "height", "rotation"]);

/** @type {Record<Easing, (t: number) => number>} */
const EASINGS = {
  linear: (t) => t,
  ease_in: (t) => t * t,
  ease_out: (t) => t * (2 - t),
  ease_in_out: (t) => t * t * (3 - 2 * t),
  hold: () => 0,
};

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @type {(m: Matrix, point: Point) => Point} */
export const apply = ([a, b, c, d, e, f], [x, y]) => [a * x + c * y + e, b * x + d * y + f];

/** @type {(matrix: Matrix, at: Point) => boolean} */
export const isInside = (matrix, at) => apply(invert(matrix), at).every((along) => along >= 0 && along <= 1);

/** @type {(rect: Rect) => Matrix} */
export const onto = ([x, y, width, height]) => [width, 0, 0, height, x, y];

/** `inner` first, then `outer`. @type {(outer: Matrix, inner: Matrix) => Matrix} */
export function multiply(outer, [a, b, c, d, e, f]) {
  const [p, q, r, s] = outer;
  return [p * a + r * b, q * a + s * b, p * c + r * d, q * c + s * d, ...apply(outer, [e, f])];
}

/** @type {(m: Matrix) => Matrix} */
export function invert([a, b, c, d, e, f]) {
  const area = a * d - b * c;
  return [d / area, -b / area, -c / area, a / area, (c * f - d * e) / area, (b * e - a * f) / area];
}

/** @type {(m: Matrix) => Point[]} */
export const corners = (m) => [apply(m, [0, 0]), apply(m, [1, 0]), apply(m, [1, 1]), apply(m, [0, 1])];

/** The box's unit square onto the canvas's. @type {(box: Box, aspect: number) => Matrix} */
export function boxMatrix({ x, y, width, height, rotation }, aspect) {
  const [cos, sin] = [Math.cos, Math.sin].map((f) => f((rotation * Math.PI) / 180));
  const centred = onto([-width / 2, -height / 2, width, height]);
  return multiply([cos, sin * aspect, -sin / aspect, cos, x + width / 2, y + height / 2], centred);
}

/** The box that covers a rectangle of another's unit square. @type {(box: Box, rect: Rect, aspect: number) => Box} */
export function subBox(box, [left, top, across, down], aspect) {
  const [x, y] = apply(boxMatrix(box, aspect), [left + across / 2, top + down / 2]);
  const [width, height] = [box.width * across, box.height * down];
  return { x: x - width / 2, y: y - height / 2, width, height, rotation: box.rotation };
}

/** @type {(box: Box) => Box} */
export const boxOf = ({ x, y, width, height, rotation }) => ({ x, y, width, height, rotation });

/** How much of the move to a key is done after a share of its time. @type {(key: Partial<Eased>, t: number) => number} */
function progress({ easing = "linear", ease_from = 0, ease_to = 1 }, t) {
  const [start, now, end] = [ease_from, ease_from + (ease_to - ease_from) * t, ease_to].map(EASINGS[easing]);
  return easing === "hold" ? now : start === end ? t : (now - start) / (end - start);
}

/** @type {(keys: (Box & Partial<Eased> & { frame: number })[], frame: number) => Box} */
export function boxAt(keys, frame) {
  const index = keys.findLastIndex((key) => key.frame <= frame);
  const [before, after] = [keys[Math.max(index, 0)], keys[index + 1]];
  const box = boxOf(before);
  if (index < 0 || !after) return box;
  const t = progress(after, (frame - before.frame) / (after.frame - before.frame));
  for (const field of BOX_FIELDS) box[field] += (after[field] - box[field]) * t;
  return box;
}

/** @type {(width: number, height: number, align: string) => Rect} */
function aligned(width, height, align) {
  const across = align.includes("left") ? 0 : align.includes("right") ? 1 : 0.5;
  const down = align.includes("top") ? 0 : align.includes("bottom") ? 1 : 0.5;
  return [(1 - width) * across, (1 - height) * down, width, height];
}

/** @type {(crop: Crop, size: Point) => Point} */
export const croppedSize = ({ left, top, right, bottom }, size) => [
  size[0] * (1 - left - right),
  size[1] * (1 - top - bottom),
];

/**
 * The part of the source that shows, and the part of the box that it fills.
 * @type {(placement: Placement, size: Point, box: Box, aspect: number) => { shown: Rect, filled: Rect }}
 */
export function fitted({ crop, fit, align }, size, box, aspect) {
  const [across, down] = [1 - crop.left - crop.right, 1 - crop.top - crop.bottom];
  const wider = (size[0] * across) / (size[1] * down) / ((aspect * box.width) / box.height);
  const [x, y, width, height] = fit === "cover" ? aligned(Math.min(1, 1 / wider), Math.min(1, wider), align) : WHOLE;
  return {
    shown: [crop.left + x * across, crop.top + y * down, width * across, height * down],
    filled: fit === "contain" ? aligned(Math.min(1, wider), Math.min(1, 1 / wider), align) : WHOLE,
  };
}

/** Where the whole canvas lies in the camera's picture. @type {(key: CameraKey) => PathKey} */
export const cameraBox = ({ pan, tilt, zoom, roll, ...eased }) => ({
  ...{ ...eased, x: (1 - zoom) / 2 - pan, y: (1 - zoom) / 2 + tilt },
  ...{ width: zoom, height: zoom, rotation: -roll },
});

/** From where the canvas lies in the camera's picture to the camera's frame on the canvas, or back. @type {(box: Box, aspect: number) => Box} */
export function opposite(box, aspect) {
  const [[x, y], side] = [apply(invert(boxMatrix(box, aspect)), [0.5, 0.5]), 1 / box.width];
  return { x: x - side / 2, y: y - side / 2, width: side, height: side, rotation: -box.rotation };
}

/** Whether a latent's slot begins at this frame. @type {(model: Model, frame: number) => boolean} */
export function startsSlot({ period, stride }, frame) {
  const within = frame % (period ?? Infinity);
  return within === 0 || within % stride === 1;
}
