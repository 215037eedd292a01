// Ties an editor to its node: the widget, the sockets, the last run, and ComfyUI's undo.

import { Editor } from "./editor.js";
import { add } from "./edits.js";
import { newPlacement } from "./layout.js";

export const NODE = "VideoCanvasEditor";

/** The editors of the nodes that are in a graph now. @type {Map<any, Editor>} */
export const editors = new Map();
/** Undo rebuilds every node, so each leaves its view and its element for its successor. @type {Map<string, Editor>} */
const departed = new Map();
const MOST_DEPARTED = 16;

/** @type {(node: any) => string} */
const identity = (node) => `${node.graph?.id} ${node.id}`;

/** @type {(node: any, name: string, after: (...args: any[]) => void) => void} */
function follow(node, name, after) {
  const before = node[name];
  node[name] = (/** @type {any[]} */ ...args) => {
    const result = before?.apply(node, args);
    after(...args);
    return result;
  };
}

/** @type {(node: any, name: string, initial: string, host: Host, isLoading: () => boolean) => any} */
export function createWidget(node, name, initial, host, isLoading) {
  const editor = new Editor(host);
  const { session } = editor;
  session.load(initial);
  const widget = node.addDOMWidget(name, "VIDEOCANVAS_LAYOUT", editor.element, {
    getValue: () => session.text,
    setValue: (/** @type {unknown} */ text) =>
      session.load(typeof text === "string" ? text : JSON.stringify(text ?? null)),
    getMinHeight: () => 520,
    hideOnZoom: false,
  });
  widget.editor = editor;
  const sync = () => {
    session.connected = /** @type {any[]} */ (node.inputs)
      .filter((input) => input.link !== null && input.link !== undefined)
      .map((input) => input.name);
    session.changed();
  };
  let id = "";
  follow(node, "onAdded", () => {
    id = identity(node);
    editors.set(node, editor);
    editor.open();
  });
  follow(node, "onRemoved", () => {
    editors.delete(node);
    editor.close();
    departed.delete(id);
    departed.set(id, editor);
    if (departed.size > MOST_DEPARTED) departed.delete([...departed.keys()][0]);
  });
  follow(node, "onConfigure", sync);
  follow(node, "onExecuted", (output) => showRun(editor, output));
  follow(node, "onConnectionsChange", (side, slot, connected) => {
    const before = session.connected;
    sync();
    const socket = side === 1 && connected && node.inputs[slot]?.name;
    const fresh = socket && socket.startsWith("patch_") && !before.includes(socket) && !isLoading();
    if (fresh && !session.layout.placements.some((placement) => placement.socket === socket)) {
      session.edit(() => add(session, [newPlacement({ socket, frame: session.view.frame })]));
    }
  });
  return { widget, minWidth: 640, minHeight: 520 };
}

/** @type {(editor: Editor, output: any) => void} */
export function showRun({ session }, output) {
  if (!output?.videocanvas) return;
  session.view.lastRun = output.videocanvas[0];
  session.media.refresh();
  session.changed();
}

/** After a graph has been loaded. Nodes 2.0 keeps showing the old element after an undo, so the new one takes its place. */
export function inherit() {
  for (const [node, editor] of editors) {
    const old = departed.get(identity(node));
    if (old && old !== editor) {
      editor.session.view = { ...old.session.view, showResult: false };
      editor.session.media = Object.assign(old.session.media, { onArrival: editor.session.media.onArrival });
      editor.session.media.refresh();
      editor.session.changed();
      editor.inUse = old.inUse;
      editor.refocus();
    }
    const stale = [...departed].findLast(([id, { element }]) => id.endsWith(` ${node.id}`) && element.isConnected)?.[1];
    if (
      stale &&
      stale !== editor &&
      node.graph === node.graph.primaryCanvas?.graph &&
      stale.element.closest("[data-node-id]")
    )
      stale.element.replaceWith(editor.element);
  }
}

/**
 * Hands a saved video to the editors that it came from.
 * @type {(prompt: Record<string, { inputs: Record<string, unknown> }>, saver: string, file: string) => void}
 */
export function showResult(prompt, saver, file) {
  const upstream = new Set([saver]);
  for (const id of upstream) {
    for (const input of Object.values(prompt[id]?.inputs ?? {}))
      if (Array.isArray(input)) upstream.add(String(input[0]));
  }
  for (const [node, { session }] of editors) {
    if (
      [...upstream].some((id) => id.split(":").at(-1) === String(node.id) && prompt[id]?.inputs.layout === session.text)
    ) {
      session.media.request({ file }, session.settings.fps).ready.then(({ size }) => {
        // After outpainting, the video no longer lines up with this canvas's outlines.
        if (String(size) !== String([session.settings.width, session.settings.height])) return;
        Object.assign(session.view, { result: file, showResult: true });
        session.changed();
      });
    }
  }
}
