// Painting with the brush, the lasso and the rectangle, and moving a shape from frame to frame.

import { apply, invert, isInside } from "./geometry.js";
import { limited, make, rules } from "./layout.js";
import { keyShape, paintTime, poseAt, shapeAt } from "./paint.js";

const SPACING = 2; // pixels between a shape's points

/** On the selected layer or, if that is not under the pointer, on the one that is. @type {(stage: import("./stage.js").Stage, from: Point) => Grip} */
export function paintGrip(stage, from) {
  const { session } = stage;
  const { tool, brush } = session.view;
  const canPaint = (/** @type {Placement} */ each) => session.shows(each) && !each.locked && session.info(each);
  const isUnder = (/** @type {Placement} */ each) => isInside(stage.matrix(each), from);
  const top = session.layout.placements.findLast((each) => canPaint(each) && isUnder(each));
  const layer = session.lone && canPaint(session.lone) && (isUnder(session.lone) || !top) ? session.lone : top;
  if (!layer) return { cursor: "not-allowed" };
  const [toSource, time] = [invert(stage.sourceMatrix(layer)), paintTime(session, layer)];
  const start = apply(toSource, from);
  if (tool === "shape") {
    const index = shapeAt(layer.paint, time, session.info(layer)?.size ?? [1, 1], start);
    const moved = layer.paint.shapes[index] ?? (layer === session.lone && session.shape);
    if (!moved) return { press: () => session.select([layer]) };
    const { x, y } = poseAt(moved, time);
    return {
      cursor: "move",
      press: () => (session.select([layer]), (session.hand.shape = layer.paint.shapes.indexOf(moved))),
      edit(at) {
        const [across, down] = apply(toSource, at);
        keyShape(session, { x: x + across - start[0], y: y + down - start[1] });
      },
    };
  }
  const trail = [from];
  let subtract = false;
  return {
    cursor: "crosshair",
    atOnce: tool === "brush",
    press: (event) => ((subtract = event.altKey), session.select([layer])),
    edit(at) {
      const [lastX, lastY] = trail[trail.length - 1];
      if (Math.hypot(at[0] - lastX, at[1] - lastY) >= SPACING) trail.push(at);
      /** @type {Point[]} */
      const drawn = tool === "rectangle" ? [from, [at[0], from[1]], at, [from[0], at[1]]] : trail;
      const points = drawn.flatMap((point) => apply(toSource, point));
      const { shapes } = session.selection[0].paint;
      if (shapes.length >= rules("Paint", "shapes").maxItems)
        session.notice = "This layer holds all the shapes it can.";
      else if (tool === "brush" || drawn.length > 2) {
        const shape = make("Shape", { points: [0, 0], radius: tool === "brush" ? brush : 0, subtract });
        shape.points = points.map((value) => limited("ShapeKey", "x", Number(value.toFixed(4))));
        // So that moving it on another frame leaves it here on this one.
        shape.keys = time || session.span(layer)[1] - session.span(layer)[0] > 1 ? [poseAt(shape, time)] : [];
        session.hand.shape = shapes.push(shape) - 1;
      }
    },
  };
}
