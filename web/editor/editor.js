// Puts the stage, the timeline, the inspector and the toolbars together.

import { commands, onKey } from "./commands.js";
import { el, icon, pointIn } from "./dom.js";
import { MODELS, positionOf } from "./models.js";
import { Inspector } from "./inspector.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";
import { addStageGestures, onCanvas } from "./stage_gestures.js";
import { Timeline } from "./timeline.js";
import { addTimelineGestures } from "./timeline_gestures.js";
import { addFiles } from "./uploads.js";

export class Editor {
  /** Stays in the node while `root` fills the window. */
  element = el("div", { className: "vc-home" });
  root = el("div", { className: "vc-editor", tabIndex: 0 });
  /** Whether the last click was in here. */
  inUse = false;
  #lifetime = new AbortController();

  /** @param {Host} host */
  constructor(host) {
    const session = (this.session = new Session(host));
    this.stage = new Stage(session);
    this.timeline = new Timeline(session);
    this.commands = commands(session, this.timeline);
    addStageGestures(this.stage);
    addTimelineGestures(this.timeline);
    const rule = () => el("i");
    const spring = () => el("i", { className: "vc-spring" });
    const notice = el("button", { className: "vc-notice", onclick: () => ((session.notice = ""), session.changed()) });
    const hint = el(
      "div",
      { className: "vc-hint" },
      el("b", {}, "Drop pictures, cut-outs or clips here"),
      "Put each at any place and frame. The model fills in the rest.",
    );
    this.root.append(
      el(
        "div",
        { className: "vc-bar" },
        ...this.#buttons("add", "prompt"),
        rule(),
        ...this.#buttons("key", "crop", "duplicate", "raise", "lower", "remove"),
        rule(),
        ...this.#buttons("undo", "redo"),
        spring(),
        ...this.#buttons("snap", "onion", "grid"),
        this.#modelChoice(),
        rule(),
        ...this.#buttons("json", "full"),
      ),
      el(
        "div",
        { className: "vc-middle" },
        el("div", { className: "vc-view" }, this.stage.element, hint, notice),
        new Inspector(session).element,
        this.#source(),
      ),
      el(
        "div",
        { className: "vc-bar" },
        ...this.#buttons("play", "loop"),
        ...this.#readout(),
        spring(),
        ...this.#buttons("result"),
        rule(),
        ...this.#buttons("seconds", "zoomOut", "zoomIn"),
      ),
      this.timeline.element,
    );
    this.element.append(this.root);
    this.root.dataset.captureWheel = "true";
    session.listeners.unshift(() => this.#placeRoot());
    session.listeners.push(() => {
      hint.hidden =
        session.layout.placements.length > 0 || session.connected.includes("canvas") || session.view.showResult;
      Object.assign(notice, { hidden: !session.notice, textContent: session.notice });
      this.timeline.element.inert = Boolean(session.problem);
    });
    new ResizeObserver(() => session.changed()).observe(this.root);
    this.#listen();
  }

  /** The node has entered a graph. */
  open() {
    this.#lifetime.abort();
    const { signal } = (this.#lifetime = new AbortController());
    // The host takes pastes on the document, and would make a Load Image node of them.
    const paste = (/** @type {ClipboardEvent} */ event) => {
      const files = [...(event.clipboardData?.files ?? [])];
      if (!files.length || !this.root.contains(document.activeElement) || this.session.problem) return;
      event.stopPropagation();
      addFiles(this.session, files);
    };
    window.addEventListener("paste", paste, { capture: true, signal });
    const press = (/** @type {Event} */ event) => (this.inUse = event.composedPath().includes(this.root));
    window.addEventListener("pointerdown", press, { capture: true, signal });
    const theme = new MutationObserver(() => this.session.changed());
    theme.observe(document.documentElement, { attributes: true });
    signal.onabort = () => theme.disconnect();
  }

  close() {
    this.#lifetime.abort();
    if (this.commands.play.on?.()) this.commands.play.run();
    this.#placeRoot();
  }

  /** After an undo the host mounts the element late and focuses its graph, where Delete would remove the node. */
  refocus(frames = 20) {
    if (this.inUse && !this.root.contains(document.activeElement)) this.root.focus({ preventScroll: true });
    if (frames) requestAnimationFrame(() => this.refocus(frames - 1));
  }

  #placeRoot() {
    const full = this.session.view.full && !this.#lifetime.signal.aborted;
    if (full === (this.root.parentElement !== this.element)) return;
    this.root.classList.toggle("vc-full", full);
    (full ? document.body : this.element).append(this.root);
    this.root.focus({ preventScroll: true });
  }

  #listen() {
    const { root, session } = this;
    const isField = (/** @type {Event} */ event) =>
      /** @type {HTMLElement} */ (event.target).matches("input, select, textarea");
    // Before a click changes the selection, so that a half-typed field still goes to the old one.
    root.addEventListener("pointerdown", (event) => isField(event) || root.focus({ preventScroll: true }), true);
    root.addEventListener("pointerdown", (event) => event.button === 0 && event.stopPropagation());
    root.addEventListener("pointerenter", () => session.changed()); // the graph's zoom may have changed
    root.addEventListener("keydown", (event) => {
      if (isField(event)) return;
      if (session.problem ? !["Delete", "Backspace"].includes(event.key) : !onKey(session, this.commands, event))
        return;
      event.preventDefault();
      event.stopPropagation();
    });
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      root.addEventListener(type, (event) => {
        event.preventDefault();
        event.stopPropagation();
        root.classList.toggle("vc-dropping", type === "dragover");
        if (type !== "drop" || session.problem) return;
        const onTimeline = event.target === this.timeline.canvas;
        if (onTimeline) session.seek(Math.floor(this.timeline.frameAt(pointIn(this.timeline.canvas, event)[0])));
        const centre = onTimeline ? undefined : onCanvas(this.stage, pointIn(this.stage.element, event));
        addFiles(session, [...(event.dataTransfer?.files ?? [])], centre);
      });
    }
  }

  /** @param {string[]} names */
  #buttons(...names) {
    return names.map((name) => {
      const { label, key, run, on, enabled, icon: outline } = this.commands[name];
      const text = ["add", "result"].includes(name) ? [label] : [];
      const button = el(
        "button",
        { title: key ? `${label} (${key})` : label, ariaLabel: label },
        icon(outline),
        ...text,
      );
      // On mouseup the host records any node that has resized itself since an undo, which would empty the redo history.
      if (["undo", "redo"].includes(name)) button.onmouseup = (event) => event.stopPropagation();
      button.onclick = () => {
        run();
        this.session.changed();
      };
      this.session.listeners.push(() => {
        button.ariaPressed = on ? String(on()) : null;
        button.disabled =
          (Boolean(this.session.problem) && !["full", "undo", "redo"].includes(name)) || !(enabled?.() ?? true);
      });
      return button;
    });
  }

  #modelChoice() {
    const { session } = this;
    const select = el(
      "select",
      { title: "Whose token grid and latent slots to show" },
      ...Object.keys(MODELS).map((name) => el("option", {}, name)),
    );
    select.onchange = () => {
      session.view.model = select.value;
      session.changed();
    };
    session.listeners.push(() => (select.value = session.view.model));
    return select;
  }

  #readout() {
    const { session } = this;
    const [input, text] = [el("input", { type: "number", ariaLabel: "Playhead" }), el("output")];
    input.onchange = () => session.seek(session.resolve(Math.round(input.valueAsNumber) || 0));
    session.listeners.push(() => {
      const { frame, model, seconds } = session.view;
      if (document.activeElement !== input) input.value = String(frame);
      const position = Number(positionOf(model, frame, session.settings.fps).toFixed(2));
      text.value = `frame ${frame} → ${position}${seconds ? ` · ${session.time(frame)}` : ""}`;
      text.title = `Where a condition on this frame sits on ${model}'s time axis`;
    });
    return [input, text];
  }

  /** The JSON itself: on request, and whenever it cannot be shown as a canvas. */
  #source() {
    const { session } = this;
    const [message, text] = [
      el("p", { className: "vc-warn" }),
      el("textarea", { spellcheck: false, ariaLabel: "Layout text" }),
    ];
    const panel = el("div", { className: "vc-source" }, message, text);
    text.onchange = () => session.host.undoable(() => session.load(text.value));
    session.listeners.push(() => {
      panel.hidden = !session.problem && !session.view.json;
      Object.assign(message, {
        hidden: !session.problem,
        textContent: `${session.problem} It has been left as it is.`,
      });
      if (!panel.hidden && document.activeElement !== text)
        text.value = session.problem ? session.text : JSON.stringify(JSON.parse(session.text.trim()), null, 2);
    });
    return panel;
  }
}
