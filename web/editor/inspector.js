// Numeric entry for whatever is selected: placements, a prompt, or the canvas itself.

import { el } from "./dom.js";
import { add, coverKeys, keyHere, promptRoom, setBox, setStop, shift } from "./edits.js";
import { clamp } from "./geometry.js";
import { newPlacement, rules } from "./layout.js";
import { nameOf } from "./session.js";
import { chooseMatte, relink } from "./uploads.js";

export class Inspector {
  element = el("div", { className: "vc-inspector" });
  #shape = "";
  /** @type {(() => void)[]} */
  #refreshers = [];

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => this.#refresh());
  }

  #refresh() {
    const { session } = this;
    const [lead] = session.selection;
    const prompt = session.layout.prompts[session.view.prompt];
    const keys = lead && [lead.keys.length > 0, Boolean(keyHere(session, lead))];
    const about = lead && [nameOf(lead), session.trouble(lead), lead.matte, keys];
    const shape = JSON.stringify([
      session.view.selected,
      prompt && session.view.prompt,
      about,
      session.view.crop,
      this.#unplaced,
      session.connected,
    ]);
    if (shape !== this.#shape) {
      const focused = this.element.contains(document.activeElement);
      [this.#shape, this.#refreshers] = [shape, []];
      this.element.replaceChildren(...(lead ? this.#placement() : prompt ? this.#prompt() : this.#canvas()));
      if (focused) /** @type {HTMLElement} */ (this.element.closest(".vc-editor")).focus();
    }
    for (const refresh of this.#refreshers) refresh();
  }

  get #unplaced() {
    const { connected, layout } = this.session;
    return connected.filter((name) => name !== "canvas" && !layout.placements.some(({ socket }) => socket === name));
  }

  /**
   * A control made from a field's rules in the schema. Numbers are shown multiplied by `unit`.
   * @param {string} label @param {any} rule @param {() => any} get @param {(value: any) => void} set
   */
  #field(label, rule, get, set, unit = () => 1) {
    const type = rule.type === "boolean" ? "checkbox" : "number";
    const options = /** @type {string[] | undefined} */ (rule.enum)?.map((value) =>
      el("option", { value }, value.replaceAll("_", " ")),
    );
    const input = /** @type {HTMLInputElement} */ (
      options
        ? el("select", {}, ...options)
        : rule.type === "string"
          ? el("textarea")
          : el("input", { type, step: rule.type === "integer" ? "1" : "any" })
    );
    const show = () => {
      const value = get();
      if (type === "checkbox") input.checked = value;
      else input.value = typeof value === "number" ? String(Number((value * unit()).toFixed(3))) : value;
    };
    let typing = false;
    input.oninput = () => (typing = true);
    input.onchange = () => {
      typing = false;
      const number = clamp(input.valueAsNumber / unit(), rule.minimum, rule.maximum);
      const value =
        type === "checkbox"
          ? input.checked
          : rule.type === "string"
            ? input.value
            : rule.type === "integer"
              ? Math.round(number)
              : number;
      if (input.isConnected && !Number.isNaN(value)) this.session.edit(() => set(value));
      this.session.changed();
    };
    input.ariaLabel = label;
    this.#refreshers.push(() => typing || show());
    return el("label", { className: input.tagName === "TEXTAREA" ? "vc-wide" : "" }, el("span", {}, label), input);
  }

  /** @param {string} label @param {() => void} onclick */
  #button(label, onclick) {
    return el("button", { className: "vc-wide", onclick }, label);
  }

  #canvas() {
    const { session } = this;
    const labels = { width: "Width", height: "Height", length: "Frames", fps: "Frame rate", loop: "Loop" };
    const fields = Object.entries(labels).map(([name, label]) => {
      const set = (/** @type {unknown} */ value) => Object.assign(session.layout, { [name]: value });
      return this.#field(
        label,
        rules("Layout", name),
        () => session.settings[/** @type {keyof Settings} */ (name)],
        set,
      );
    });
    const upstream = session.connected.includes("canvas");
    for (const field of fields) field.inert = upstream;
    return [
      el("h4", {}, "Canvas"),
      ...(upstream ? [el("p", {}, "Set by the connected canvas, as of the last run.")] : []),
      ...fields,
      ...this.#unplaced.map((socket) =>
        this.#button(`Place ${socket}`, () =>
          session.edit(() => add(session, [newPlacement({ socket, frame: session.view.frame })])),
        ),
      ),
    ];
  }

  #prompt() {
    const { session } = this;
    const prompt = () => session.layout.prompts[session.view.prompt];
    const [first, last] = [() => session.resolve(prompt().first), () => session.resolve(prompt().last)];
    const room = () => promptRoom(session, first(), prompt());
    const frame = rules("LayoutPrompt", "first");
    return [
      el("h4", {}, "Prompt"),
      this.#field(
        "First frame",
        frame,
        first,
        (value) => (prompt().first = clamp(session.resolve(value), room()[0], last())),
      ),
      this.#field(
        "Last frame",
        frame,
        last,
        (value) => (prompt().last = clamp(session.resolve(value), first(), room()[1])),
      ),
      this.#field(
        "Text",
        rules("LayoutPrompt", "text"),
        () => prompt().text,
        (text) => (prompt().text = text),
      ),
    ];
  }

  #placement() {
    const { session } = this;
    const lead = () => session.selection[0];
    const rule = (/** @type {string} */ name) => rules("LayoutPlacement", name);
    /** @type {(label: string, name: string, get: (p: Placement) => unknown, set: (p: Placement, value: any) => void, unit?: () => number) => HTMLElement} */
    const each = (label, name, get, set, unit) =>
      this.#field(
        label,
        rule(name),
        () => get(lead()),
        (value) => session.selection.forEach((p) => set(p, value)),
        unit,
      );
    /** @type {(label: string, name: "fit" | "strength" | "pin" | "erases" | "matte_marks") => HTMLElement} */
    const plain = (label, name) =>
      each(
        label,
        name,
        (p) => p[name],
        (p, value) => Object.assign(p, { [name]: value }),
      );
    /** @type {(label: string, name: keyof Box, unit?: () => number) => HTMLElement} */
    const box = (label, name, unit) =>
      each(
        label,
        name,
        (p) => session.box(p)[name],
        (p, value) => setBox(session, p, { [name]: value }),
        unit,
      );
    const [across, down] = [() => session.settings.width, () => session.settings.height];
    const [trouble, count] = [session.trouble(lead()), session.selection.length];
    const title = count > 1 ? `${count} placements` : nameOf(lead());
    return [
      el("h4", { title }, title),
      ...(trouble ? [el("p", { className: "vc-warn" }, trouble)] : []),
      ...(count === 1 && trouble ? [this.#button("Relink…", () => relink(session, lead()))] : []),
      ...(session.view.crop ? this.#crop() : []),
      this.#field(
        "Frame",
        rule("frame"),
        () => session.span(lead())[0],
        (frame) => {
          shift(session, session.selection, session.resolve(frame) - session.span(lead())[0]);
          session.seek(session.span(lead())[0]);
        },
      ),
      each(
        "Duration",
        "duration",
        (p) => session.span(p)[1] - session.span(p)[0],
        (p, frames) => setStop(session, p, session.span(p)[0] + frames),
      ),
      box("X", "x", across),
      box("Y", "y", down),
      box("Width", "width", across),
      box("Height", "height", down),
      box("Rotation", "rotation"),
      plain("Strength", "strength"),
      plain("Fit", "fit"),
      each(
        "Trim",
        "trim",
        (p) => p.trim,
        (p, trim) => (p.trim = Math.min(trim, (session.info(p)?.length ?? Infinity) - 1)),
      ),
      ...(lead().keys.length ? [plain("Pin on", "pin")] : []),
      plain("Erase", "erases"),
      ...(lead().matte === null ? [] : [plain("Matte marks", "matte_marks")]),
      ...(keyHere(session, lead()) ? this.#key() : []),
      ...(count === 1 && !trouble ? [this.#button("Replace file…", () => relink(session, lead()))] : []),
      ...(count === 1 ? [this.#matte(lead)] : []),
    ];
  }

  /** @param {() => Placement} lead */
  #matte(lead) {
    const { session } = this;
    return lead().matte === null
      ? this.#button("Add matte…", () => chooseMatte(session, lead()))
      : this.#button("Remove matte", () =>
          session.edit(() => Object.assign(lead(), { matte: null, matte_marks: "keep" })),
        );
  }

  #crop() {
    const opposite = /** @type {const} */ ({ left: "right", right: "left", top: "bottom", bottom: "top" });
    return Object.values(opposite).map((other) => {
      const side = opposite[other];
      const set = (/** @type {number} */ cut) =>
        this.session.selection.forEach(({ crop }) => (crop[side] = clamp(cut, 0, 0.995 - crop[other])));
      return this.#field(
        `Crop ${side} %`,
        rules("Crop", side),
        () => this.session.selection[0].crop[side],
        set,
        () => 100,
      );
    });
  }

  #key() {
    const { session } = this;
    const lead = () => session.selection[0];
    const key = () => /** @type {PathKey} */ (keyHere(session, lead()));
    const move = (/** @type {number} */ frame) => {
      const [path, index] = [session.path(lead()), lead().keys.indexOf(key())];
      const high = (path[index + 2]?.frame ?? session.settings.length) - 1;
      session.view.frame = lead().keys[index].frame = clamp(session.resolve(frame), path[index].frame + 1, high);
      coverKeys(session, lead());
    };
    return [
      this.#field("Key frame", rules("LayoutKey", "frame"), () => session.view.frame, move),
      this.#field(
        "Easing",
        rules("LayoutKey", "easing"),
        () => key().easing,
        (easing) => (key().easing = easing),
      ),
    ];
  }
}
