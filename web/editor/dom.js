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
  context.font = "11px Inter, system-ui, sans-serif";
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
 * `grab` says what a press takes hold of. A press that barely moves is a click, and moves nothing.
 * @param {HTMLElement} element
 * @param {(at: Point, event: PointerEvent) => Drag | undefined} grab
 * @param {() => void} release
 */
export function draggable(element, grab, release) {
  element.addEventListener("pointerdown", (press) => {
    const drag = press.button === 0 && grab(pointIn(element, press), press);
    if (!drag) return;
    const done = new AbortController();
    let moved = false;
    const move = (/** @type {PointerEvent} */ event) => {
      moved ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > 2;
      if (moved) drag(pointIn(element, event), event);
    };
    const finish = () => {
      done.abort();
      release();
    };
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
