// The only way to change a layout: by a gesture, which is exported as it goes and becomes one undo step.
// The history is our own, as ComfyUI's also records each node that grows, and rebuilds the whole graph to undo.

import { countFrames, parse, serialise } from "./layout.js";
import { BLANK, Scene } from "./scene.js";

const MOST_HISTORY = 50e6; // characters

/** @typedef {{ text: string, hand: Scene["hand"] }} Step */

export class Session extends Scene {
  /** Why the text cannot be shown. While this is set, only the text itself may be changed. */
  problem = "";
  notice = "";
  /** Why the last run stopped. */
  failure = "";
  running = 0;
  /** The id of the last job that is known to have ended, once the server has been asked. @type {string | undefined} */
  lastJob;
  /** The tokens of what its sockets were last given. @type {Record<string, string>} */
  lastRun = {};
  /** @type {Home | undefined} */
  home;
  #text = BLANK;
  #countedFor = "";
  /** @type {Step[]} */
  #past = [];
  /** @type {Step[]} */
  #future = [];
  /** @type {Gesture | undefined} */
  #gesture;
  /** The text of a gesture under way. @type {string | undefined} */
  #draft;

  /** What is exported. */
  get text() {
    return this.#draft ?? this.#text;
  }

  /** @param {string} text */
  #show(text) {
    [this.#text, this.#draft] = [text, undefined];
    try {
      [this.layout, this.problem] = [parse(text), ""];
    } catch (error) {
      [this.layout, this.problem] = [parse(BLANK), /** @type {Error} */ (error).message];
    }
    this.#countedFor = JSON.stringify(this.settings);
    countFrames(this.layout, this.settings);
    this.changed();
  }

  redraw() {
    // Seconds mean other frames once `like` or the connected canvas is known.
    if (!this.#gesture && this.#countedFor !== JSON.stringify(this.settings)) this.#show(this.#text);
    this.hand.frame = Math.min(this.hand.frame, this.extent - 1);
    super.redraw();
  }

  /** The first text, which there is no undoing. @param {string} text */
  open(text) {
    this.#show(text);
  }

  /** Within a gesture: other text in place of the layout. @param {string} text */
  rewrite(text) {
    const names = () => this.selection.map(({ file, socket }) => file ?? socket).join();
    const before = names();
    this.#show(text);
    if (names() !== before) this.select([]);
  }

  /** Text that came from outside, such as ComfyUI's own undo. @param {string} text */
  load(text) {
    if (text !== this.text) this.edit(() => this.rewrite(text));
  }

  /** @returns {Gesture} */
  begin() {
    this.settle();
    const before = { text: this.#text, hand: structuredClone(this.hand) };
    const { layout } = this;
    /** @type {() => boolean} */
    const isLive = () => this.#gesture === gesture;
    /** @type {Gesture} */
    const gesture = {
      get live() {
        return isLive();
      },
      update: (/** @type {() => void} */ change) => {
        if (!isLive()) return;
        const copy = (this.layout = structuredClone(layout));
        this.hand = structuredClone(before.hand);
        try {
          change();
          this.#draft = this.layout === copy && !this.problem ? serialise(copy) : undefined;
        } catch (error) {
          gesture.cancel(); // half a change must never be saved
          throw error;
        }
        this.changed();
      },
      end: () => {
        if (!isLive()) return;
        const text = this.#draft === serialise(layout) ? before.text : this.text;
        this.#gesture = undefined;
        this.#show(text);
        if (text === before.text) return;
        [this.#future, this.failure] = [[], ""];
        this.#past.push(before);
        while (this.#past.reduce((sum, step) => sum + step.text.length, 0) > MOST_HISTORY) this.#past.shift();
        this.home?.save();
      },
      cancel: () => {
        if (!isLive()) return;
        [this.#gesture, this.hand] = [undefined, before.hand];
        this.#show(before.text);
      },
    };
    return (this.#gesture = gesture);
  }

  /** @param {() => void} change */
  edit(change) {
    const gesture = this.begin();
    gesture.update(change);
    gesture.end();
  }

  /** A change to what is kept that is not the artist's, so that no undo takes it back. @param {(take: any) => void} change */
  amend(change) {
    if (this.problem) return;
    for (const step of [...this.#past, ...this.#future].filter(({ text }) => text.includes('"files"'))) {
      const plain = JSON.parse(step.text);
      change(plain.take ?? {});
      step.text = JSON.stringify(plain);
    }
    change(this.layout.take);
    this.#show(serialise(this.layout));
    this.home?.save();
  }

  /** Ends any gesture. */
  settle() {
    this.#gesture?.end();
  }

  /** Whether there was a gesture to abandon. */
  abandon() {
    const gesture = this.#gesture;
    gesture?.cancel();
    return Boolean(gesture);
  }

  get isBusy() {
    return Boolean(this.#gesture);
  }

  /** Resolves when no gesture is under way, so that what arrives late does not cut one short. */
  async idle() {
    while (this.#gesture) await new Promise((resume) => setTimeout(resume, 50));
  }

  get canUndo() {
    return this.#past.length > 0 || this.#draft !== undefined;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  undo() {
    this.settle();
    this.#travel(this.#past, this.#future);
  }

  redo() {
    this.settle();
    this.#travel(this.#future, this.#past);
  }

  /** @param {Step[]} from @param {Step[]} to */
  #travel(from, to) {
    const step = from.pop();
    if (!step) return;
    to.push({ text: this.#text, hand: this.hand });
    [this.hand, this.notice] = [step.hand, ""];
    this.#show(step.text);
    this.home?.save();
  }
}
