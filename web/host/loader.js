// Load Canvas Patch: one way to bring in any kind of file, a view of it, and the host's mask editor for a picture.

import { el } from "../editor/dom.js";
import { FileView } from "../editor/file_view.js";
import { uploadSequence } from "../editor/sequences.js";
import { chooseFiles, upload } from "../editor/uploads.js";
import { app, fetchApi, follow } from "./app.js";
import { dismissWarnings, warn } from "./toasts.js";
import { addDisplay } from "./widgets.js";
import { isInFront, record, untilLoaded, workflowId } from "./workflows.js";

/** For each of these nodes that is in a graph, what brings its view up to date. @type {Set<(again?: boolean) => void>} */
export const loaders = new Set();
/** By workflow and node, uploads that wait for their node: an undo or a change of tab may have rebuilt it. @type {Map<string, string>} */
const arrived = new Map();

/**
 * The mask editor opens a node's `images`, and saves to its widget `image`. Gives what to call when the file may have changed.
 * @type {(node: any, file: any, use: (name: string) => void) => (again: boolean) => void}
 */
function offerMaskEditor(node, file, use) {
  /** @type {{ name?: string, image?: Record<string, string> }} */
  let offered = {};
  const images = () => (offered.name === file.value && offered.image ? [offered.image] : undefined);
  const picture = new Image();
  const imgs = () =>
    images()?.map((image) => {
      const address = new URL(app.api.apiURL(`/view?${new URLSearchParams(image)}`), location.href).href;
      return picture.src === address ? picture : Object.assign(picture, { src: address });
    });
  for (const [name, get] of Object.entries({ images, imgs }))
    Object.defineProperty(node, name, { get, set() {}, configurable: true });
  // The host would show them a second time.
  Object.assign(node, { hideOutputImages: true, onDrawBackground() {} });

  // It stays empty: any name in it would be opened in place of `images`.
  const image = node.addWidget("text", "image", "", null, { serialize: false, hidden: true });
  const inherited = Object.getPrototypeOf(Object.assign(image, { serialize: false, hidden: true }));
  Object.defineProperty(image, "value", {
    get: () => "",
    set(name) {
      Reflect.set(inherited, "value", "", image);
      // When a workflow is loaded, it may be handed another widget's value.
      if (/\.png\b/.test(name)) use(name.replace(/ \[input\]$/, ""));
    },
  });
  return async (again) => {
    if (!file.value || (offered.name === file.value && !again)) return;
    const isNew = offered.name !== file.value;
    if (isNew) offered = { name: file.value };
    const asked = offered;
    const route = `/videocanvas/paintable?${new URLSearchParams({ file: file.value })}`;
    asked.image = await fetchApi(route).then(
      async (response) => (await response.json()).image,
      () => undefined,
    );
    // The host's toolbox looks for a picture only when the selection changes.
    if (isNew && node.selected && isInFront(node)) app.canvas.selectItems([...app.canvas.selectedItems]);
  };
}

/** @type {(node: any) => void} */
export function extendLoader(node) {
  const file = node.widgets.find((/** @type {any} */ { name }) => name === "file");
  const view = new FileView(fetchApi);
  const key = () => `${workflowId(node)} ${node.id}`;
  const update = (again = false) => {
    const waiting = node.graph && arrived.get(key());
    if (waiting && arrived.delete(key())) use(waiting);
    view.show(file.value);
    offer(again);
    if (again) view.session.media.refresh();
    view.session.changed();
  };
  /** @type {(name: string) => void} */
  const use = (name) => {
    if (!file.options.values.includes(name)) file.options.values.push(name);
    file.options.values = [...file.options.values]; // Nodes 2.0 notices only a new list
    file.value = name;
    update(true);
    node.setDirtyCanvas(true, true);
    record(node);
  };
  const receive = async (/** @type {File[]} */ files) => {
    if (!files.length) return;
    const announce = (/** @type {File} */ { name }) => view.say(`Uploading ${name}…`);
    announce(files[0]);
    try {
      arrived.set(
        key(),
        await (files.length > 1 ? uploadSequence(fetchApi, files, announce) : upload(fetchApi, files[0])),
      );
      for (const each of loaders) each();
      dismissWarnings();
    } catch (error) {
      warn(/** @type {Error} */ (error).message);
    }
    view.say("");
  };
  const title = "A picture, a clip, a sound, or the numbered frames of a sequence. You can also drop it on this node.";
  const button = el("button", { title, onclick: () => chooseFiles(true, receive) }, "Upload…");
  const element = el("div", { className: "vc-file" }, button, ...view.parts);
  const filesOf = (/** @type {DragEvent} */ event) => [...(event.dataTransfer?.files ?? [])];
  node.onDragOver = (/** @type {DragEvent} */ event) => Boolean(event.dataTransfer?.types.includes("Files"));
  node.onDragDrop = (/** @type {DragEvent} */ event) => (receive(filesOf(event)), filesOf(event).length > 0);
  node.pasteFiles = receive;
  element.ondragover = (event) => event.preventDefault();
  element.ondrop = (event) => (event.preventDefault(), event.stopPropagation(), node.onDragDrop(event));
  addDisplay(node, "upload", element, 190);
  const offer = offerMaskEditor(node, file, use);
  follow(file, "callback", () => update());
  // Its saved values come after it is added.
  follow(node, "onAdded", () => untilLoaded().then(() => node.graph && (loaders.add(update), update())));
  follow(node, "onRemoved", () => (loaders.delete(update), view.player.stop()));
}
