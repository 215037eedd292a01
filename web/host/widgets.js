// Our own elements in ComfyUI's nodes.

import { follow } from "./app.js";
import { untilLoaded } from "./workflows.js";

/** The elements of nodes that are gone, by id. Nodes 2.0 goes on showing one in place of its successor's. @type {Map<string, HTMLElement>} */
const vacated = new Map();

/** @type {(node: any, name: string, type: string, element: HTMLElement, options: object) => any} */
export function addElement(node, name, type, element, options) {
  follow(node, "onRemoved", () => element.isConnected && vacated.set(String(node.id), element));
  follow(node, "onAdded", async () => {
    await untilLoaded();
    const stale = vacated.get(String(node.id));
    if (node.graph && stale?.isConnected && stale.closest("[data-node-id]") && !element.isConnected)
      stale.replaceWith(element);
  });
  return node.addDOMWidget(name, type, element, { hideOnZoom: false, ...options });
}

/** One that is neither saved nor queued. @type {(node: any, name: string, element: HTMLElement, height: number) => any} */
export function addDisplay(node, name, element, height) {
  const options = { serialize: false, getMinHeight: () => height };
  return Object.assign(addElement(node, name, "VIDEOCANVAS_DISPLAY", element, options), { serialize: false });
}
