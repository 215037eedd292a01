// Seats editors in their nodes. ComfyUI rebuilds every node for an undo, and earlier front ends do so for a change of
// tab too. So an editor belongs to its tab instead, and its history and uploads go on while it has no node.

import { el } from "../editor/dom.js";
import { Editor } from "../editor/editor.js";
import { add } from "../editor/edits.js";
import { make } from "../editor/layout.js";
import { nameOf } from "../editor/scene.js";
import { inputTokens, showRuns } from "../editor/takes.js";
import { app, ask, fetchApi, follow, guarded } from "./app.js";
import { connectedInputs, surroundings } from "./graph.js";
import { queueMaster } from "./masters.js";
import { growSockets } from "./sockets.js";
import { addElement } from "./widgets.js";
import {
  copies,
  fileOf,
  isInFront,
  originals,
  record,
  tabOf,
  untilLoaded,
  workflowId,
  workflowOf,
} from "./workflows.js";

const PAUSE = 300; // ms without a change, before the server is asked for a plan
const LONGEST_SAVE = 60_000; // ms

/**
 * The unsaved workflows that an editor has left, each with its last question and when to stop waiting.
 * @type {Map<any, { question: object, until: number }>}
 */
const left = new Map();

/** The server must hear of the file that a workflow is saved as, and the host announces no save. */
export function checkFiles() {
  for (const seat of seats) seat.checkFile();
  // A tab may close before its first save is noticed, as when closing asks to save.
  for (const [open, { question, until }] of left) {
    const file = fileOf(open);
    if (file) ask("takes", JSON.stringify({ ...question, file, saved: true })).catch(() => {}); // the server may be away
    if (file || Date.now() > until) left.delete(open);
  }
}

/** `saved` is the text that its node last had. @typedef {{ editor: Editor, saved: string }} Kept */
/** By tab, then by workflow and node. @type {WeakMap<object, Map<string, Kept>>} */
const kept = new WeakMap();
/** The nodes that are in a graph now, in any tab. @type {Set<Seat>} */
export const seats = new Set();

export class Seat {
  element = el("div", { className: "vc-home" });
  /** @type {Kept | undefined} */
  kept;
  #asked = "";
  #timer = 0;
  /** All the workflow's, as the server last listed them. @type {Take[]} */
  #takes = [];
  /** The request for its takes that is under way, and whether another is to follow. */
  #listing = Promise.resolve();
  #willList = false;
  /** The workflow's file, when its takes were last asked for. @type {string | null | undefined} */
  #listedFor;
  /** While it has no file: the workflow, and that question. @type {[any, object] | undefined} */
  #unsaved;

  /** @param {any} node @param {string} name @param {string} text */
  constructor(node, name, text) {
    this.node = node;
    this.text = text;
    this.widget = addElement(node, name, "VIDEOCANVAS_LAYOUT", this.element, {
      getValue: () => this.editor?.session.text ?? this.text,
      setValue: guarded((/** @type {unknown} */ value) => {
        this.text = typeof value === "string" ? value : JSON.stringify(value ?? null);
        this.editor?.session.load(this.text);
      }),
      getMinHeight: () => 600,
    });
    follow(node, "onAdded", () => (seats.add(this), this.#sit()));
    follow(node, "onRemoved", () => this.#leave());
    follow(node, "onExecuted", (output) => this.#ran(output));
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
    const own = kept.get(tabOf(node)) ?? new Map();
    const id = `${node.graph.id} ${node.id}`;
    kept.set(tabOf(node), own);
    if (!own.has(id)) own.set(id, this.#fresh());
    const found = /** @type {Kept} */ (own.get(id));
    const { session } = found.editor;
    // Unless the node brings other text, what has arrived meanwhile stands.
    if (this.text !== found.saved) session.load(this.text);
    this.kept = found;
    session.home = {
      save: () => this.#save(),
      run: () => app.extensionManager.command.execute("Comfy.QueuePrompt"),
      saveMaster: async (format) => {
        const refusal = await queueMaster(node, session.take, {
          format,
          embed_workflow: session.view.embeds,
        });
        if (refusal) Object.assign(session, { notice: refusal }).changed();
      },
    };
    this.#connected();
    if (session.text !== this.text) this.#save();
    this.listTakes();
    session.media.refresh();
  }

  /** @returns {Kept} */
  #fresh() {
    const editor = new Editor(fetchApi);
    const { session, root } = editor;
    session.open(this.text);
    session.listeners.unshift(() => {
      const seat = [...seats].find((each) => each.editor === editor);
      const isFull = session.view.full && seat !== undefined && isInFront(seat.node);
      const parent = isFull ? document.body : seat?.element;
      if (!parent) return root.remove();
      if (root.parentElement === parent) return;
      const hadFocus = root.contains(document.activeElement);
      root.classList.toggle("vc-full", isFull);
      parent.append(root);
      if (hadFocus) root.focus({ preventScroll: true });
    });
    // Files may have been moved since it was last in use.
    root.addEventListener("pointerenter", () => [...seats].find((each) => each.editor === editor)?.listTakes());
    return { editor, saved: this.text };
  }

  #leave() {
    seats.delete(this);
    if (this.#unsaved) left.set(this.#unsaved[0], { question: this.#unsaved[1], until: Date.now() + LONGEST_SAVE });
    if (!this.kept) return;
    const { session, player } = this.kept.editor;
    [this.text, this.kept.saved, this.kept] = [session.text, session.text, undefined];
    session.home = undefined;
    session.settle();
    player.stop();
    session.changed();
  }

  #save() {
    record(this.node);
    this.refresh();
  }

  /** Another tab has come to the front. */
  tabChanged() {
    if (!isInFront(this.node)) this.editor?.player.stop();
    this.listTakes();
    this.editor?.session.changed();
  }

  /** @param {string | false} [fresh] the input that has just been linked */
  #connected(fresh) {
    const { node, editor } = this;
    if (!editor) return;
    const { session } = editor;
    if (fresh && fresh.startsWith("patch_") && !session.layout.placements.some(({ socket }) => socket === fresh))
      session.edit(() => add(session, [make("LayoutPlacement", { socket: fresh, frame: session.hand.frame })]));
    // Not at once: the host is still working on the slots.
    requestAnimationFrame(() => node.graph && growSockets(node));
    this.refresh();
  }

  /** @param {any} output */
  #ran(output) {
    if (!this.kept || !output?.videocanvas) return;
    this.kept.editor.session.lastRun = { ...output.videocanvas[0] };
    this.refresh(true);
  }

  checkFile() {
    const open = this.editor && workflowOf(this.node);
    if (open && fileOf(open) !== this.#listedFor) this.listTakes();
  }

  /** One request at a time, so that the answers come in order. */
  listTakes() {
    if (this.#willList) return;
    this.#willList = true;
    this.#listing = this.#listing.then(() => this.#list()).catch(reportError);
  }

  async #list() {
    this.#willList = false;
    const { node, editor } = this;
    const open = editor && workflowOf(node);
    if (!editor || !open) return;
    const hasMoved = this.#listedFor !== undefined && this.#listedFor !== fileOf(open);
    if (hasMoved) this.#takes = []; // another list may number them otherwise
    const after = this.#takes.at(-1)?.number ?? 0;
    const [workflow, id] = [workflowId(node), String(node.id)];
    const [page, file] = [app.api.clientId, (this.#listedFor = fileOf(open))];
    const question = {
      page,
      workflow,
      file,
      editor: id,
      after,
      saved: copies.delete(workflow) || hasMoved,
      original: originals.get(workflow),
      listed: node.properties.takes,
    };
    this.#unsaved = file ? undefined : [open, question];
    // If the server is away, the host says when it is back.
    /** @type {Runs | undefined} */
    const runs = await ask("takes", JSON.stringify(question)).catch(() => undefined);
    if (!runs?.takes || !this.editor) return;
    const known = new Map(this.#takes.map((take) => [`${take.number} ${take.editor}`, take.layout]));
    this.#takes = runs.takes.map((take) => ({
      ...take,
      layout: take.layout ?? known.get(`${take.number} ${take.editor}`) ?? null,
    }));
    // An editor that is cut and pasted gets a new id, so the takes of one that is gone show in those that are left.
    const present = [...seats].filter((seat) => workflowId(seat.node) === workflow).map((seat) => String(seat.node.id));
    const orphans = this.#takes.filter((take) => !present.includes(take.editor));
    const byNumber = new Map(
      [...orphans, ...this.#takes.filter((take) => take.editor === id)].map((t) => [t.number, t]),
    );
    const { lastJob } = editor.session;
    showRuns(editor.session, { ...runs, takes: [...byNumber.values()].sort((a, b) => a.number - b.number) });
    if (editor.session.lastJob !== lastJob) this.refresh();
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

  /** The server drops a question as soon as this editor asks a newer one. */
  async #ask() {
    if (!this.kept) return;
    const { session } = this.kept.editor;
    const asker = { editor: String(this.node.id), asker: `${app.api.clientId} ${workflowId(this.node)}` };
    const question = () => JSON.stringify({ ...surroundings(this.node), ...asker, lastRun: session.lastRun });
    const body = question();
    if (session.isBusy) return this.refresh();
    if (body === this.#asked) return;
    this.#asked = body;
    const names = session.layout.placements.map(nameOf);
    /** @type {(route: string, use: (answer: any) => void) => Promise<void>} */
    const answered = async (route, use) => {
      const answer = await ask(route, body).catch(() => undefined); // the host says when the server is back
      if (this.#asked !== body) return;
      if (!answer || answer.outdated || !this.kept || question() !== body) {
        this.#asked = "";
        return answer && this.refresh();
      }
      use(answer);
      session.changed();
    };
    await answered("forecast", (answer) => {
      session.forecast = { inputs: {}, ...answer, layout: session.text };
      for (const token of Object.values(inputTokens(session))) session.media.forget({ token });
    });
    // Afterwards, as this reads every frame of every clip.
    if (this.#asked !== body) return;
    await answered("cuts", ({ cuts }) => {
      const found = /** @type {Point[]} */ (cuts ?? []).map(([fromTop, frame]) => ({
        index: names.length - 1 - fromTop,
        frame,
      }));
      session.foundCuts = found.map((cut) => ({ ...cut, name: names[cut.index] }));
    });
  }
}
