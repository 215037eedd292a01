// Puts the stage, the timeline, the inspector and the toolbars together.

import { commands } from "./commands.js";
import { el, icon, pointIn } from "./dom.js";
import { group, text } from "./fields.js";
import { apply, invert } from "./geometry.js";
import { Inspector } from "./inspector.js";
import { Keyboard } from "./keyboard.js";
import { Player } from "./player.js";
import { Session } from "./session.js";
import { shelf } from "./shelf.js";
import { Stage } from "./stage.js";
import { addStageGestures } from "./stage_gestures.js";
import { chooseTake, isOutdated } from "./takes.js";
import { Timeline } from "./timeline.js";
import { addTimelineGestures } from "./timeline_gestures.js";
import { addFiles } from "./uploads.js";

const MASTERS = {
  mp4: "H.264",
  prores: "ProRes 422 HQ",
  prores_4444: "ProRes 4444",
  lossless: "Lossless",
  png: "PNG frames",
};
const WORDED = ["add", "result"];

export class Editor {
  root = el("div", { className: "vc-editor", tabIndex: 0, ariaLabel: "VideoCanvas editor" });

  /** @param {Fetch} fetch */
  constructor(fetch) {
    const session = (this.session = new Session(fetch));
    this.stage = new Stage(session);
    this.timeline = new Timeline(session);
    this.inspector = new Inspector(session);
    this.player = new Player(session);
    this.commands = commands(this);
    this.keyboard = new Keyboard(this);
    addStageGestures(this.stage);
    addTimelineGestures(this.timeline);
    const [rule, spring] = [() => el("i"), () => el("i", { className: "vc-spring" })];
    const bar = (/** @type {HTMLElement[]} */ ...parts) => el("div", { className: "vc-bar" }, ...parts);
    // Over the stage, which would otherwise jump whenever a line came or went.
    const foot = el("div", { className: "vc-foot" }, shelf(session), this.#status());
    const view = el("div", { className: "vc-view" }, this.stage.element, ...this.#remarks(), foot);
    this.root.append(
      bar(
        ...this.#buttons("add", "prompt"),
        rule(),
        ...this.#buttons("select", "crop", "brush", "lasso", "rectangle", "shape", "camera"),
        rule(),
        ...this.#buttons("duplicate", "raise", "lower", "remove"),
        rule(),
        ...this.#buttons("undo", "redo"),
        rule(),
        ...this.#buttons("shotEarlier", "shotLater", "shotEnd", "shotDelete"),
        spring(),
        ...this.#buttons("snap", "onion", "grid", "json", "full", "run"),
      ),
      el("div", { className: "vc-middle" }, view, this.inspector.element, this.#source()),
      bar(
        ...this.#buttons("play"),
        this.#playhead(),
        ...this.#buttons("key", "marker", "split", "cut"),
        rule(),
        this.#kept(text("output", () => this.#plan)),
        spring(),
        this.#kept(
          group(
            () => session.takes.length || session.isKeeping,
            ...this.#takeControls().map((element) => ({ element, refresh() {} })),
          ),
        ),
        ...this.#buttons("seconds", "zoomOut", "zoomIn"),
      ),
      this.timeline.element,
    );
    this.root.dataset.captureWheel = "true";
    new ResizeObserver(() => session.changed()).observe(this.root);
    this.#listen();
  }

  /** @param {import("./commands.js").Command} command */
  allows(command) {
    const isSafe = ["undo", "redo", "full"].some((name) => this.commands[name] === command);
    return (isSafe || !this.session.problem) && Boolean(command.enabled ? command.enabled() : true);
  }

  /** @param {import("./commands.js").Command} command */
  run(command) {
    this.session.settle();
    if (this.allows(command)) command.run();
    this.session.changed();
  }

  #listen() {
    const { root, session, stage, timeline } = this;
    const isField = (/** @type {Event} */ event) =>
      /** @type {HTMLElement} */ (event.target).closest("label, input, select, textarea, p");
    // Before a click changes the selection, so that a half-typed field still goes to the old one.
    root.addEventListener("pointerdown", (event) => isField(event) || root.focus({ preventScroll: true }), true);
    root.addEventListener("pointerdown", (event) => event.button === 0 && event.stopPropagation());
    // A clicked button would keep the focus, and take Space for itself.
    root.addEventListener(
      "mousedown",
      (event) => /** @type {HTMLElement} */ (event.target).closest("button") && event.preventDefault(),
    );
    root.addEventListener("pointerenter", () => session.changed()); // the graph's zoom may have changed
    for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
      root.addEventListener(type, (event) => {
        event.preventDefault();
        event.stopPropagation();
        root.classList.toggle("vc-dropping", type === "dragover");
        if (type !== "drop" || session.problem) return;
        root.focus({ preventScroll: true });
        const target = /** @type {HTMLElement} */ (event.target);
        if (target === timeline.canvas) session.seek(Math.floor(timeline.frameAt(pointIn(target, event)[0])));
        const centre =
          target === stage.element ? apply(invert(stage.space("picture")), pointIn(target, event)) : undefined;
        addFiles(
          session,
          [...(event.dataTransfer?.files ?? [])],
          centre,
          target.closest(".vc-shelf") ? "reference" : undefined,
        );
      });
    }
  }

  /** @param {import("./fields.js").Part} part */
  #kept({ element, refresh }) {
    this.session.listeners.push(refresh);
    return element;
  }

  /** @param {string[]} names */
  #buttons(...names) {
    return names.map((name) => {
      const command = this.commands[name];
      const { label, keys, hint, on, icon: outline } = command;
      const title = `${label}${keys ? ` (${keys[0]})` : ""}${hint ? `\n${hint}` : ""}`;
      const parts = [...(outline ? [icon(outline)] : []), ...(!outline || WORDED.includes(name) ? [label] : [])];
      const button = el(
        "button",
        { title, ariaLabel: label, className: `vc-${name}-button`, onclick: () => this.run(command) },
        ...parts,
      );
      this.session.listeners.push(() => {
        const state = { ariaPressed: on ? String(on()) : null, ariaDisabled: String(!this.allows(command)) };
        if (button.ariaPressed !== state.ariaPressed || button.ariaDisabled !== state.ariaDisabled)
          Object.assign(button, state);
      });
      return button;
    });
  }

  get #plan() {
    const { running, forecast, isBusy } = this.session;
    if (!running && forecast.model && (isBusy || forecast.layout !== this.session.text)) return "Planning…";
    const count = forecast.plan?.windows.length;
    const cost =
      forecast.plan && !count
        ? "Nothing to sample"
        : forecast.plan && `${count} window${count === 1 ? "" : "s"}, ${forecast.plan.cost.toFixed(2)}× cost`;
    return running ? "Rendering…" : [cost, forecast.model?.name].filter(Boolean).join(" on ");
  }

  #playhead() {
    const { session } = this;
    const input = el("input", { type: "number", ariaLabel: "Playhead" });
    input.oninput = () => session.seek(session.resolve(Math.round(input.valueAsNumber) || 0));
    input.onblur = () => session.changed();
    input.onpointerenter = () => {
      const [{ model }, { fps }] = [session.forecast, session.settings];
      const position = model && (session.hand.frame * model.unitsPerFrame * (model.fps ?? fps)) / fps;
      input.title = model ? `At ${Number(position?.toFixed(2))} on the time axis of ${model.name}` : "";
    };
    session.listeners.push(() => document.activeElement === input || (input.value = String(session.hand.frame)));
    return input;
  }

  #takeControls() {
    const { session } = this;
    const takes = el("select", { ariaLabel: "Take", onchange: () => chooseTake(session, Number(takes.value)) });
    session.listeners.push(() => {
      const numbers = [...(session.take ? [] : [0]), ...session.takes.map(({ number }) => number)].map(String);
      if (String(numbers) !== String([...takes.options].map(({ value }) => value)))
        takes.replaceChildren(
          ...numbers.map((value) => el("option", { value }, value === "0" ? "Unlisted take" : `Take ${value}`)),
        );
      takes.value = String(session.take?.number ?? 0);
    });
    const formats = Object.entries(MASTERS).map(([value, label]) => el("option", { value }, label));
    const embed = el("option", { value: "embed" });
    const master = el(
      "select",
      { ariaLabel: "Save master", className: "vc-master" },
      el("option", { value: "", hidden: true }, "Save master"),
      ...formats,
      embed,
    );
    session.listeners.push(() => {
      const label = `Embed the workflow: ${session.view.embeds ? "on" : "off"}`;
      if (embed.text !== label) embed.text = label;
    });
    master.onchange = () => {
      if (master.value !== embed.value) session.home?.saveMaster(master.value);
      else {
        session.view.embeds = !session.view.embeds;
        session.notice = `Masters are now saved ${session.view.embeds ? "with" : "without"} the workflow.`;
      }
      master.value = "";
      session.changed();
    };
    return [
      ...this.#buttons("result"),
      takes,
      ...this.#buttons("restore", "keep", "redoRange", "lock"),
      master,
      el("i"),
    ];
  }

  /** What lies over the stage. */
  #remarks() {
    const { session, stage } = this;
    const hint = el("b", {}, "Drop pictures, clips or sound here");
    const invitation = el(
      "div",
      { className: "vc-hint" },
      hint,
      "Put each at any place and frame. The model fills in the rest.",
    );
    session.listeners.push(
      () => (invitation.hidden = session.layout.placements.length > 0 || session.isChained || Boolean(session.result)),
    );
    const badge = () => {
      if (stage.state) return stage.state === "failed" ? "This frame could not be loaded" : "Loading this frame…";
      const { take, view } = session;
      if (!take || !view.result) return "";
      if (!take.video) return `Take ${take.number} · its video is not in the output folder`;
      return `Take ${take.number}${isOutdated(session, take) ? " · out of date: the canvas has changed" : ""}`;
    };
    return [invitation, this.#kept(text("output", badge, "vc-badge"))];
  }

  /** Why a run failed or would fail, and any notice. A click dismisses what has passed. */
  #status() {
    const { session } = this;
    const offline = () => session.media.offline && "The server cannot be reached. Trying again…";
    const parts = [
      text("p", () => session.failure || offline() || (!session.problem && session.forecast.refusal), "vc-warn"),
      text("p", () => session.notice),
    ];
    const onclick = () =>
      String(getSelection()) || (Object.assign(session, { failure: "", notice: "" }), session.changed());
    return el("div", { className: "vc-status", role: "status", onclick }, ...parts.map((part) => this.#kept(part)));
  }

  /** The JSON itself: on request, and whenever it cannot be shown as a canvas. */
  #source() {
    const { session } = this;
    const message = text("p", () => session.problem && `${session.problem} It has been left as it is.`, "vc-warn");
    const area = el("textarea", { spellcheck: false, ariaLabel: "Layout text" });
    const panel = el("div", { className: "vc-source" }, this.#kept(message), area);
    /** @type {Gesture | undefined} */
    let gesture;
    area.oninput = () =>
      (gesture?.live ? gesture : (gesture = session.begin())).update(() => session.rewrite(area.value));
    area.onblur = () => gesture?.end();
    session.listeners.push(() => {
      panel.hidden = !session.problem && !session.view.json && !gesture?.live;
      if (panel.hidden || gesture?.live) return;
      const shown = session.problem ? session.text : JSON.stringify(JSON.parse(session.text.trim()), null, 2);
      if (area.value !== shown) area.value = shown;
    });
    return panel;
  }
}
