// Elements, drawing surfaces and pointer drags. Text always goes in as text nodes.

import { clamp } from "./geometry.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** A line icon on a 16-unit square. @param {string} outline */
export function icon(outline) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  path.setAttribute("d", outline);
  svg.append(path);
  return svg;
}

/** Clears a canvas, sharp at the graph's zoom, for drawing in CSS pixels. @param {HTMLCanvasElement} canvas */
export function clear(canvas) {
  const { clientWidth, clientHeight } = canvas;
  const density = clamp((devicePixelRatio * canvas.getBoundingClientRect().width) / clientWidth, 1, 3);
  const [width, height] = [clientWidth, clientHeight].map((side) => Math.max(1, Math.round(side * density)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(width / clientWidth, height / clientHeight);
  context.font = "12px Inter, system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** In the element's own CSS pixels, whatever the graph's zoom. @type {(element: HTMLElement, event: MouseEvent) => Point} */
export function pointIn(element, event) {
  const rect = element.getBoundingClientRect();
  const scale = element.offsetWidth / rect.width;
  return [(event.clientX - rect.left) * scale, (event.clientY - rect.top) * scale];
}

/**
 * `find` says what lies under the pointer. A press that barely moves is a click, and moves nothing.
 * @param {HTMLElement} element @param {import("./session.js").Session} session @param {(at: Point) => Grip} find
 */
export function draggable(element, session, find) {
  element.addEventListener("pointermove", (event) => {
    if (!event.buttons) element.style.cursor = find(pointIn(element, event)).cursor ?? "";
  });
  element.addEventListener("pointerdown", (press) => {
    if (press.button !== 0 || session.problem) return;
    const [grip, done] = [find(pointIn(element, press)), new AbortController()];
    grip.press?.(press);
    const gesture = grip.edit && session.begin();
    let moved = false;
    const follow = (/** @type {PointerEvent} */ event) => {
      const at = pointIn(element, event);
      gesture?.update(() => grip.edit?.(at, event));
      grip.look?.(at);
      if (gesture) session.view.result = false;
      session.changed();
    };
    const move = (/** @type {PointerEvent} */ event) => {
      moved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 2;
      if (moved) follow(event);
    };
    const finish = () => {
      done.abort();
      gesture?.end();
      if (!moved) grip.click?.(press);
      session.changed();
    };
    if (grip.atOnce) follow(press);
    element.setPointerCapture(press.pointerId);
    element.addEventListener("pointermove", move, done);
    for (const type of ["pointerup", "lostpointercapture"]) element.addEventListener(type, finish, done);
  });
}

/** @type {(element: HTMLElement) => Theme} */
export function themeOf(element) {
  const style = getComputedStyle(element);
  const names = ["ink", "dim", "paper", "panel", "line", "accent", "warn"];
  return /** @type {Theme} */ (Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--vc-${name}`)])));
}

/** Each layer keeps one colour on the stage and the timeline. @type {(index: number, alpha?: number) => string} */
export const layerColour = (index, alpha = 1) => `oklch(0.72 0.13 ${(235 + index * 137.5) % 360} / ${alpha})`;
