// Controls that are built once, and keep themselves up to date.

import { el } from "./dom.js";
import { clamp } from "./geometry.js";

/** An element, and what brings it up to date. @typedef {{ element: HTMLElement, refresh(): void }} Part */

/** Shown, and refreshed, only while `when` holds. @type {(when: () => unknown, ...parts: Part[]) => Part} */
export function group(when, ...parts) {
  const element = el("div", { className: "vc-group" }, ...parts.map((part) => part.element));
  return {
    element,
    refresh() {
      const hidden = !when();
      if (element.hidden !== hidden) element.hidden = hidden;
      for (const part of hidden ? [] : parts) part.refresh();
    },
  };
}

/** Hidden while it is empty. @type {(tag: "h4" | "p" | "output", get: () => string | undefined | false, className?: string) => Part} */
export function text(tag, get, className = "") {
  const element = el(tag, { className, hidden: true });
  return {
    element,
    refresh() {
      const words = get() || "";
      if (element.textContent !== words) Object.assign(element, { textContent: words, title: words, hidden: !words });
    },
  };
}

/** @type {(label: string, onclick: () => void) => Part} */
export const button = (label, onclick) => ({ element: el("button", { onclick }, label), refresh() {} });

/**
 * A control made from a field's rules in the schema. All that is typed into it is one gesture, so each keystroke is
 * exported at once. Numbers are shown multiplied by `unit`.
 * @type {(session: import("./session.js").Session, label: string, rule: any, get: () => any, set: (value: any) => void, unit?: () => number) => Part}
 */
export function field(session, label, rule, get, set, unit = () => 1) {
  const isCheck = rule.type === "boolean";
  const options = /** @type {string[] | undefined} */ (rule.enum)?.map((value) =>
    el("option", { value }, rule.labels?.[value] ?? value.replaceAll("_", " ")),
  );
  const typed =
    rule.type === "string" ? el("textarea") : el("input", { type: isCheck ? "checkbox" : "number", step: "any" });
  const input = /** @type {HTMLInputElement} */ (options ? el("select", {}, ...options) : typed);
  /** @type {Gesture | undefined} */
  let gesture;
  input.ariaLabel = label;
  input.oninput = () => {
    const number = clamp(input.valueAsNumber / unit(), rule.minimum, rule.maximum);
    const value = isCheck
      ? input.checked
      : rule.type === "string"
        ? input.value
        : rule.type === "integer"
          ? Math.round(number)
          : number;
    if (!gesture?.live) gesture = session.begin();
    gesture.update(() => Number.isNaN(value) || set(value));
    session.view.result = false;
    if (isCheck || options) gesture.end();
  };
  input.onblur = () => gesture?.end();
  const className = isCheck ? "vc-check" : input.tagName === "TEXTAREA" ? "vc-wide" : "";
  return {
    element: el("label", { className }, el("span", {}, label), input),
    refresh() {
      const value = get();
      const shown = typeof value === "number" ? String(Number((value * unit()).toFixed(3))) : value;
      if (isCheck) input.checked = value;
      else if (!gesture?.live && input.value !== shown) input.value = shown;
    },
  };
}
