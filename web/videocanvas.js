// The only module with side effects: it registers the pack with ComfyUI's front end.

import { el } from "./editor/dom.js";
import { app, follow } from "./host/app.js";
import { extendLoader, loaders } from "./host/loader.js";
import { followRuns } from "./host/runs.js";
import { WITH_LINE, addLine } from "./host/lines.js";
import { Seat, seats } from "./host/seat.js";
import { growSockets } from "./host/sockets.js";
import { orderTemplates, showTemplate } from "./host/templates.js";
import { followTheme } from "./host/theme.js";
import { afterLoading, beforeLoading, recordFront } from "./host/workflows.js";

/** The editor that was last clicked, dropped on or tabbed into gets the keys, even if the focus has fallen to the page. */
function shareKeyboard() {
  /** @type {import("./editor/editor.js").Editor | undefined} */
  let inUse;
  for (const type of ["pointerdown", "focusin", "drop"]) {
    const note = (/** @type {Event} */ event) => {
      const found = [...seats].find(({ editor }) => editor && event.composedPath().includes(editor.root))?.editor;
      if (found !== inUse) inUse?.session.settle();
      inUse = found;
    };
    window.addEventListener(type, note, true);
  }
  const keyboard = () => (inUse?.root.checkVisibility() ? inUse.keyboard : undefined);
  for (const type of /** @type {const} */ (["keydown", "keyup"]))
    window.addEventListener(type, (event) => keyboard()?.[type](event), true);
  for (const type of /** @type {const} */ (["copy", "cut", "paste"]))
    window.addEventListener(type, (event) => keyboard()?.clipboard(event), true);
}

/** A Prompt Range that was saved without `sound` is from when every cut carried it. @type {(node: any, saved: any) => void} */
function carrySound(node, { widgets_values: values }) {
  const index = node.widgets.findIndex((/** @type {any} */ widget) => widget.name === "sound");
  if (values && values.length <= index) node.widgets[index].value = values[2] ? "carried" : "new";
}

document.head.append(el("link", { rel: "stylesheet", href: new URL("editor/style.css", import.meta.url).href }));

app.registerExtension({
  name: "VideoCanvas",
  init: orderTemplates,
  getCustomWidgets: () => ({
    VIDEOCANVAS_LAYOUT: (/** @type {any} */ node, /** @type {string} */ name, /** @type {any[]} */ [, options]) => ({
      widget: new Seat(node, name, String(options?.default)).widget,
      minWidth: 880,
      minHeight: 600,
    }),
  }),
  /** @param {any} node */
  nodeCreated(node) {
    if (node.comfyClass === "LoadCanvasPatch") extendLoader(node);
    if (node.comfyClass === "VideoCanvasPrompt") follow(node, "onConfigure", (saved) => carrySound(node, saved));
    if (WITH_LINE.includes(node.comfyClass)) addLine(node);
    if (node.comfyClass !== "VideoCanvasEditor") return;
    growSockets(node);
    node.setSize([900, 760]);
  },
  beforeConfigureGraph: beforeLoading,
  /** @param {unknown} _ @param {{ graph: any }} [loading] */
  afterConfigureGraph(_, loading) {
    afterLoading(loading?.graph ?? app.rootGraph);
    showTemplate();
  },
  afterLoadGraph() {
    recordFront();
    for (const seat of seats) seat.tabChanged();
  },
  setup() {
    shareKeyboard();
    followRuns();
    const refresh = (/** @type {boolean} */ again) => {
      for (const seat of seats) seat.refresh(again);
      for (const update of loaders) update(again);
    };
    app.api.addEventListener("graphChanged", () => refresh(false));
    app.api.addEventListener("reconnected", () => refresh(true));
    followTheme(() => refresh(false));
  },
});
