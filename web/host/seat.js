// Seats editors in their nodes. ComfyUI rebuilds every node for an undo or a change of tab, so an editor belongs to
// its workflow instead, and its history, uploads and runs go on while it has no node.

import { el } from "../editor/dom.js";
import { Editor } from "../editor/editor.js";
import { add } from "../editor/edits.js";
import { make } from "../editor/layout.js";
import { inputTokens } from "../editor/takes.js";
import { activeWorkflow, app, fetchApi, follow, isLoading, recorded, untilLoaded } from "./app.js";
import { connectedInputs, surroundings, upstreamOf } from "./graph.js";

export const NODE = "VideoCanvasEditor";
const PAUSE = 300; // ms without a change, before the server is asked for a plan

/** `saved` is the text that its node last had. @typedef {{ editor: Editor, saved: string }} Kept */
/** By workflow, then by graph and node. @type {WeakMap<object, Map<string, Kept>>} */
const kept = new WeakMap();
/** The nodes that are in a graph now. @type {Set<Seat>} */
export const seats = new Set();
/** The elements of nodes that are gone, by id. Nodes 2.0 goes on showing one in place of its successor's. @type {Map<string, HTMLElement>} */
const vacated = new Map();

export class Seat {
  element = el("div", { className: "vc-home" });
  /** @type {Kept | undefined} */
  kept;
  #asked = "";
  #timer = 0;
  #isAsking = false;

  /** @param {any} node @param {string} name @param {string} text */
  constructor(node, name, text) {
    this.node = node;
    this.text = text;
    this.widget = node.addDOMWidget(name, "VIDEOCANVAS_LAYOUT", this.element, {
      getValue: () => this.editor?.session.text ?? this.text,
      setValue: (/** @type {unknown} */ value) => {
        this.text = typeof value === "string" ? value : JSON.stringify(value ?? null);
        this.editor?.session.load(this.text);
      },
      getMinHeight: () => 600,
      hideOnZoom: false,
    });
    follow(node, "onAdded", () => (seats.add(this), this.#sit()));
    follow(node, "onRemoved", () => this.#leave());
    follow(node, "onExecuted", (output) => this.ran(output));
    follow(node, "onConnectionsChange", (side, slot, isMade) =>
      this.#connected(side === 1 && isMade && node.inputs[slot]?.name),
    );
  }

  get editor() {
    return this.kept?.editor;
  }

  async #sit() {
    await untilLoaded();
    const { node } = this;
    if (!seats.has(this) || this.kept) return;
    const own = kept.get(activeWorkflow()) ?? new Map();
    const id = `${node.graph === node.graph.rootGraph ? "" : node.graph.id} ${node.id}`;
    kept.set(activeWorkflow(), own);
    if (!own.has(id)) own.set(id, this.#fresh());
    const found = /** @type {Kept} */ (own.get(id));
    const { session } = found.editor;
    // Unless the node brings other text, what has arrived meanwhile stands.
    if (this.text !== found.saved) session.load(this.text);
    this.kept = found;
    session.home = {
      save: () => this.#save(),
      run: () => app.extensionManager.command.execute("Comfy.QueuePrompt"),
      saveMaster: (layout, format) => this.#saveMaster(layout, format),
    };
    const stale = vacated.get(String(node.id));
    if (stale?.isConnected && stale.closest("[data-node-id]") && !this.element.isConnected)
      stale.replaceWith(this.element);
    this.#connected();
    if (session.text !== this.text || (node.properties.takes?.length ?? 0) < session.takes.length) this.#save();
    session.media.refresh();
  }

  /** @returns {Kept} */
  #fresh() {
    const editor = new Editor(fetchApi);
    const { session, root } = editor;
    session.open(this.text);
    const isTake = (/** @type {any} */ take) =>
      typeof take?.video === "string" && Array.isArray(take.files) && take.inputs;
    session.takes = Array.isArray(this.node.properties.takes) ? this.node.properties.takes.filter(isTake) : [];
    session.listeners.unshift(() => {
      const seat = [...seats].find((each) => each.editor === editor);
      const parent = seat && session.view.full ? document.body : seat?.element;
      if (!parent) return root.remove();
      if (root.parentElement === parent) return;
      const hadFocus = root.contains(document.activeElement);
      root.classList.toggle("vc-full", session.view.full);
      parent.append(root);
      if (hadFocus) root.focus({ preventScroll: true });
    });
    return { editor, saved: this.text };
  }

  #leave() {
    seats.delete(this);
    vacated.set(
      String(this.node.id),
      this.element.isConnected ? this.element : (vacated.get(String(this.node.id)) ?? this.element),
    );
    if (!this.kept) return;
    const { session, player } = this.kept.editor;
    session.home = undefined;
    session.settle();
    player.stop();
    [this.text, this.kept.saved, this.kept] = [session.text, session.text, undefined];
    session.changed();
  }

  #save() {
    const takes = this.editor?.session.takes ?? [];
    recorded(() => takes.length && (this.node.properties.takes = JSON.parse(JSON.stringify(takes))));
    this.refresh();
  }

  /** There is always one free socket, and no more. @param {string | false} [fresh] the input that has just been linked */
  #connected(fresh) {
    const { node, editor } = this;
    if (!editor || isLoading()) return;
    const { session } = editor;
    if (fresh && fresh.startsWith("patch_") && !session.layout.placements.some(({ socket }) => socket === fresh))
      session.edit(() => add(session, [make("LayoutPlacement", { socket: fresh, frame: session.hand.frame })]));
    // Not at once: the host is still working on the slots.
    requestAnimationFrame(() => node.graph && growSockets(node));
    this.refresh();
  }

  /** @param {any} output */
  ran(output) {
    if (!this.kept || !output?.videocanvas) return;
    this.kept.editor.session.lastRun = output.videocanvas[0];
    this.refresh(true);
  }

  /** Asks the server what the workflow would do now. @param {boolean} [again] even if the graph is the same */
  refresh(again = false) {
    const session = this.editor?.session;
    if (!session) return;
    if (again) {
      this.#asked = "";
      session.media.refresh();
    }
    session.connected = connectedInputs(this.node);
    session.changed();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#ask(), PAUSE);
  }

  async #ask() {
    if (!this.kept || isLoading()) return;
    const { session } = this.kept.editor;
    const question = () =>
      JSON.stringify({ ...surroundings(this.node), editor: String(this.node.id), lastRun: session.lastRun });
    const body = question();
    if (this.#isAsking || session.isBusy) return this.refresh();
    if (body === this.#asked) return;
    this.#isAsking = true;
    try {
      const answer = await (await fetchApi("/videocanvas/forecast", { method: "POST", body })).json();
      if (!this.kept || question() !== body) return this.refresh();
      [this.#asked, session.forecast] = [body, { inputs: {}, ...answer, layout: session.text }];
      for (const token of Object.values(inputTokens(session))) session.media.forget({ token });
      session.changed();
    } catch {
      // The server is away, and the host says when it is back.
    } finally {
      this.#isAsking = false;
    }
  }

  /** Queues only what a master needs, with Save Master in place of the workflow's own outputs. @param {string} layout @param {string} format */
  async #saveMaster(layout, format) {
    const { output, workflow } = await app.graphToPrompt();
    const isOwn = (/** @type {string} */ id) =>
      output[id]?.class_type === NODE && id.split(":").at(-1) === String(this.node.id);
    const decoder = Object.keys(output)
      .filter((id) => output[id].class_type === "DecodeVideo" && [...upstreamOf(output, id)].some(isOwn))
      .sort((a, b) => upstreamOf(output, b).size - upstreamOf(output, a).size)[0];
    const session = this.editor?.session;
    if (!session) return;
    if (!decoder)
      return void Object.assign(session, { notice: "A master needs a Decode Video node after this editor." }).changed();
    const inputs = { video: [decoder, 0], filename_prefix: "videocanvas/master", format };
    const needed = Object.fromEntries([...upstreamOf(output, decoder)].map((id) => [id, output[id]]));
    needed[Object.keys(needed).find(isOwn) ?? ""].inputs.layout = layout;
    // A refusal is shown as that of any other run.
    await app.api
      .queuePrompt(0, { output: { ...needed, [MASTER]: { class_type: "VideoCanvasSave", inputs } }, workflow })
      .catch(() => {});
  }
}

/** The id of the node that saves a master. */
export const MASTER = "master";

/** @type {(node: any) => void} */
export function growSockets(node) {
  const number = (/** @type {any} */ { name }) => Number(/^patch_(\d+)$/.exec(name)?.[1] ?? 0);
  const inputs = () => /** @type {any[]} */ (node.inputs);
  const wanted =
    Math.max(
      0,
      ...inputs()
        .filter(({ link }) => link !== null && link !== undefined)
        .map(number),
    ) + 1;
  const size = [...node.size];
  for (const input of inputs().filter((each) => number(each) > wanted)) node.removeInput(inputs().indexOf(input));
  for (let next = 1; next <= wanted; next++) {
    const name = `patch_${next}`;
    if (name in node.constructor.nodeData.input.optional && node.findInputSlot(name) < 0)
      node.addInput(name, "CANVAS_PATCH", { shape: 7 });
  }
  node.setSize(size);
}
