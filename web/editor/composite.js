// Lays the placements over each other as the render will, transparent where nothing is known.

import { boxMatrix, fitted, invert, multiply, onto, WHOLE } from "./geometry.js";
import { painted, paintTime } from "./paint.js";

/** @typedef {import("./session.js").Session} Session */
const ORDER = ["control", "picture", "overlay"];

/** From a placement's canvas to what the stage shows: the camera's picture or, to aim that, the canvas. @type {(session: Session, role: Role, frame?: number) => Matrix} */
export function spaceOf(session, role, frame) {
  const isAiming = session.view.tool === "camera" && !session.result;
  if (role === "overlay") return isAiming ? invert(session.cameraMatrix(frame)) : onto(WHOLE);
  return isAiming ? onto(WHOLE) : session.cameraMatrix(frame);
}

/** The part of its source that shows, and that part's unit square on the stage's. @type {(session: Session, placement: Placement, frame?: number) => { shown: Rect, matrix: Matrix }} */
export function poseOf(session, placement, frame) {
  const [box, size] = [session.box(placement, frame), session.info(placement)?.size];
  const { shown, filled } = size ? fitted(placement, size, box, session.aspect) : { shown: WHOLE, filled: WHOLE };
  const own = multiply(boxMatrix(box, session.aspect), onto(filled));
  return { shown, matrix: multiply(spaceOf(session, session.role(placement), frame), own) };
}

/** A frame that has not come is plain grey: neither another frame, nor unknown. @type {(context: CanvasRenderingContext2D, picture: { image: CanvasImageSource & { width: number }, top: number, height: number } | string, shown: Rect, matrix: Matrix) => void} */
export function drawPicture(context, picture, [x, y, width, height], matrix) {
  context.save();
  context.transform(...matrix);
  if (typeof picture === "string") Object.assign(context, { fillStyle: "#555" }).fillRect(0, 0, 1, 1);
  else {
    const [across, down] = [picture.image.width, picture.height];
    context.drawImage(picture.image, x * across, picture.top + y * down, width * across, height * down, 0, 0, 1, 1);
  }
  context.restore();
}

/** Gives "loading" or "failed" if its frame has not come. @type {(context: CanvasRenderingContext2D, session: Session, placement: Placement, frame: number, target: Rect, bare?: boolean) => string} */
export function drawPlacement(context, session, placement, frame, target, bare = false) {
  const [picture, { shown, matrix }] = [session.picture(placement, frame), poseOf(session, placement, frame)];
  const isCut = typeof picture !== "string" && placement.paint.shapes.length > 0 && !bare;
  const cut = isCut && painted(picture, placement.paint, paintTime(session, placement, frame));
  drawPicture(
    context,
    cut ? { image: cut, top: 0, height: cut.height } : picture,
    shown,
    multiply(onto(target), matrix),
  );
  return typeof picture === "string" ? picture : "";
}

/** The frame at the playhead. Gives the states of what could not be drawn. @type {(context: CanvasRenderingContext2D, session: Session, showing: Placement[], target: Rect) => string[]} */
export function composite(context, session, showing, target) {
  const [{ frame }, { fps }] = [session.hand, session.settings];
  const backdrop = session.result ?? (session.base && { token: session.base.token });
  const states = [];
  if (backdrop) {
    const picture = session.media.picture(backdrop, fps, frame);
    // After outpainting, a video has another shape than this canvas.
    const [across, down] = session.media.request(backdrop, fps).info?.size ?? [session.aspect, 1];
    const [width, height] = [across / down / session.aspect, (down / across) * session.aspect].map((side) =>
      Math.min(1, side),
    );
    const place = session.result
      ? onto([(1 - width) / 2, (1 - height) / 2, width, height])
      : spaceOf(session, "picture");
    drawPicture(context, picture, WHOLE, multiply(onto(target), place));
    states.push(typeof picture === "string" ? picture : "");
  }
  for (const role of session.result ? [] : ORDER) {
    for (const placement of showing.filter((each) => each.strength > 0 && session.role(each) === role)) {
      const [start, stop] = session.fadeSpan(placement);
      const rise = Math.min(1, (frame - start + 1) / (placement.fade_in + 1));
      const fall = Math.min(1, (stop - frame) / (placement.fade_out + 1));
      context.globalAlpha = role === "overlay" ? placement.strength * rise * fall : role === "control" ? 0.5 : 1;
      context.globalCompositeOperation = placement.erases ? "destination-out" : "source-over";
      const state = drawPlacement(context, session, placement, frame, target);
      if (session.info(placement) || (placement.file !== null && !session.fileProblem(placement))) states.push(state);
    }
  }
  return states.filter(Boolean);
}
