// The only module with side effects: it registers the pack with ComfyUI's front end.

// @ts-expect-error: served by ComfyUI
import { app as served } from "../../scripts/app.js";
import { el } from "./editor/dom.js";
import { chooseFiles, upload } from "./editor/uploads.js";
import { NODE, createWidget, editors, inherit, showResult, showRun } from "./editor/widget.js";

/** @type {import("@comfyorg/comfyui-frontend-types").ComfyApp} */
const app = served;

const CLIP = /\.(mp4|m4v|mov|webm|mkv)$/i;

/** @type {Host} */
const host = {
  fetch: (route, options) => app.api.fetchApi(route, options),
  command: (id) => app.extensionManager.command.execute(id),
  undoable(change) {
    app.canvas.emitBeforeChange();
    change();
    app.canvas.emitAfterChange();
  },
};

/** The host's mask editor reads and saves its file through a widget named `image`. @param {any} node */
function acceptPaint(node) {
  const file = node.widgets.find((/** @type {{ name: string }} */ { name }) => name === "file");
  const image = node.addWidget("text", "image", "", null, { serialize: false, hidden: true });
  Object.assign(image, { serialize: false, hidden: true });
  Object.defineProperty(image, "value", {
    get: () => file.value,
    set(name) {
      if (name && !app.configuringGraph) file.value = name;
    },
  });
}

/** The host's own upload button takes pictures only. @param {any} node */
function addClipUpload(node) {
  const file = node.widgets.find((/** @type {{ name: string }} */ { name }) => name === "file");
  const previewMediaType = { get: () => (CLIP.test(file.value) ? "video" : "image"), set() {}, configurable: true };
  Object.defineProperty(node, "previewMediaType", previewMediaType);
  const use = async (/** @type {File[]} */ [chosen]) => {
    try {
      const name = await upload(host, chosen);
      if (!file.options.values.includes(name)) file.options.values.push(name);
      host.undoable(() => (file.value = name));
      file.callback?.(name);
    } catch (error) {
      app.extensionManager.toast.add({ severity: "error", summary: /** @type {Error} */ (error).message });
    }
  };
  node.addWidget("button", "upload a clip", null, () => chooseFiles(false, use), { serialize: false }).serialize =
    false;
}

document.head.append(el("link", { rel: "stylesheet", href: new URL("editor/style.css", import.meta.url).href }));

app.registerExtension({
  name: "VideoCanvas",
  getCustomWidgets: () => ({
    VIDEOCANVAS_LAYOUT: (node, name, [, options]) =>
      createWidget(node, name, String(options?.default), host, () => app.configuringGraph),
  }),
  nodeCreated(node) {
    if (node.comfyClass === NODE) node.setSize([780, 700]);
    if (node.comfyClass !== "LoadCanvasPatch") return;
    addClipUpload(node);
    acceptPaint(node);
  },
  afterConfigureGraph: inherit,
  /** @param {Record<string, unknown>} outputs */
  onNodeOutputsUpdated(outputs) {
    for (const [node, editor] of editors) showRun(editor, outputs[`${node.graph.id}:${node.id}`] ?? outputs[node.id]);
  },
  setup() {
    app.api.addEventListener("executed", async ({ detail }) => {
      const video = detail.output?.images?.find(({ filename }) => CLIP.test(filename ?? ""));
      if (!video || !editors.size) return;
      const file = `${video.subfolder ? `${video.subfolder}/` : ""}${video.filename} [${video.type}]`;
      showResult((await app.graphToPrompt()).output, String(detail.node), file);
    });
  },
});
