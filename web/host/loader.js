// What Load Canvas Patch adds to the host's picture upload: clips and sound, and the mask editor's paint.

import { chooseFiles, upload } from "../editor/uploads.js";
import { app, CLIP, fetchApi, follow, recorded, warn } from "./app.js";

/** @type {(node: any) => void} */
export function extendLoader(node) {
  const named = (/** @type {string} */ wanted) => node.widgets.find((/** @type {any} */ { name }) => name === wanted);
  const file = named("file");
  const previewMediaType = { get: () => (CLIP.test(file.value) ? "video" : "image"), set() {}, configurable: true };
  Object.defineProperty(node, "previewMediaType", previewMediaType);
  // To the host, a node that has once shown a video is a video node for life, and keeps its player.
  /** @type {unknown} */
  let player;
  Object.defineProperty(node, "videoContainer", {
    get: () => (CLIP.test(file.value) ? player : undefined),
    set(made) {
      player = made;
    },
  });
  follow(node, "onDrawBackground", () => {
    const stale = named(CLIP.test(file.value) ? "$$canvas-image-preview" : "video-preview");
    if (stale) node.removeWidget(stale);
  });

  const use = async (/** @type {File[]} */ [chosen]) => {
    try {
      const name = await upload(fetchApi, chosen);
      if (!file.options.values.includes(name)) file.options.values.push(name);
      recorded(() => (file.value = name));
      file.callback?.(name);
    } catch (error) {
      warn(/** @type {Error} */ (error).message);
    }
  };
  node.addWidget("button", "upload a clip or sound", null, () => chooseFiles(false, use), {
    serialize: false,
  }).serialize = false;

  // The host's mask editor reads and saves its file through a widget named `image`.
  const image = node.addWidget("text", "image", "", null, { serialize: false, hidden: true });
  Object.assign(image, { serialize: false, hidden: true });
  Object.defineProperty(image, "value", {
    get: () => file.value,
    set(name) {
      if (name && !app.configuringGraph) file.value = name;
    },
  });
}
