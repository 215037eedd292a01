// Every key and clipboard event, while an editor is the one in use. They are taken on the window, ahead of ComfyUI,
// for which Delete, copy and paste mean the whole node, wherever the focus has fallen.

import { movePrompt, setCamera } from "./canvas_edits.js";
import { REPEATING } from "./commands.js";
import { moveBox } from "./edits.js";
import { keysInHand } from "./keys.js";
import { countFrames, parse, serialise } from "./layout.js";
import { Menus } from "./menus.js";
import { keyShape, paintTime, poseAt } from "./paint.js";
import { BLANK } from "./scene.js";
import { addCopies, shift } from "./time_edits.js";
import { addFiles } from "./uploads.js";

/** @typedef {import("./editor.js").Editor} Editor */
/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** With Ctrl, ComfyUI's Run, Save, Open and Settings. Its other keys would change the graph behind the editor. */
const HOSTS = ["Enter", "S", "O", ","];

/** @type {(event: Event) => HTMLElement} */
const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

/** @type {(event: Event) => boolean} */
const isTyping = (event) => targetOf(event).matches("textarea, input:not([type=checkbox])");

/** What is in hand: by pixels or, `inTime`, by frames. @type {(session: Editor["session"], by: Point, inTime: boolean) => void} */
function nudge(session, [dx, dy], inTime) {
  const { settings, shape, lone } = session;
  const [keys, x, y] = [keysInHand(session), dx / settings.width, dy / settings.height];
  if (session.prompt) movePrompt(session, "body", dx);
  else if (inTime && keys?.here) keys.move(session.hand.frame + dx);
  else if (inTime) shift(session, session.editable, dx);
  else if (session.view.tool === "camera") {
    const box = session.cameraBox();
    setCamera(session, { ...box, x: box.x - x, y: box.y - y });
  } else if (shape && lone) {
    const pose = poseAt(shape, paintTime(session, lone));
    keyShape(session, { x: pose.x + x, y: pose.y + y });
  } else for (const each of session.editable) moveBox(session, each, [x, y]);
}

export class Keyboard {
  /** A held arrow is one gesture. @type {{ gesture: Gesture, by: Point, inTime: boolean } | undefined} */
  #held;

  /** @param {Editor} editor */
  constructor(editor) {
    this.editor = editor;
    this.menus = new Menus(editor.root);
  }

  /** @param {KeyboardEvent} event */
  keydown(event) {
    const { session, commands, root } = this.editor;
    const control = event.ctrlKey || event.metaKey;
    const plain = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const name = control ? `Ctrl+${event.shiftKey ? "Shift+" : ""}${plain}` : plain;
    const command = Object.values(commands).find(({ keys }) => keys?.includes(name));
    const isUndo = command === commands.undo || command === commands.redo;
    // They take what has been typed.
    if (control && HOSTS.includes(plain)) return session.settle();
    event.stopPropagation();
    // ComfyUI has already seen the event, and reads its key on the next frame in order to undo the graph too.
    if (isUndo) Object.defineProperty(event, "key", { value: "Unidentified" });
    if (this.menus.takes(event, name)) return;
    const usedByTarget =
      isTyping(event) || (targetOf(event).matches("button, input, summary") && ["Space", "Enter"].includes(name));
    if (name === "Escape") {
      if (!event.repeat) this.#escape(event);
    } else if (name === "Enter" && targetOf(event).matches("input[type=number]")) root.focus({ preventScroll: true });
    else if (usedByTarget && !isUndo) return;
    else if (command) {
      const repeats = !session.isBusy && REPEATING.some((each) => commands[each] === command);
      if (!event.repeat || repeats) this.editor.run(command);
    } else if (name in ARROWS && !session.problem) this.#arrow(event);
    else return;
    event.preventDefault();
    session.changed();
  }

  /** @param {KeyboardEvent} event */
  keyup(event) {
    if (event.key in ARROWS) this.#held?.gesture.end();
  }

  /** @param {KeyboardEvent} event */
  #escape(event) {
    const { session, root } = this.editor;
    const { view } = session;
    const wasBusy = !targetOf(event).matches("textarea") && session.abandon();
    if (wasBusy || targetOf(event).matches("input, textarea, select")) root.focus({ preventScroll: true });
    else if (view.tool !== "select") view.tool = "select";
    else if (session.selection.length || session.prompt) session.select([]);
    else if (view.range) view.range = undefined;
    else view.full = false;
  }

  /** @param {KeyboardEvent} event */
  #arrow(event) {
    const { session } = this.editor;
    const [dx, dy] = ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    if (!session.selection.length && !session.prompt && session.view.tool !== "camera")
      return session.seek(session.hand.frame + dx);
    if (!this.#held?.gesture.live) this.#held = { gesture: session.begin(), by: [0, 0], inTime: event.altKey };
    const held = this.#held;
    held.by = [held.by[0] + dx, held.by[1] + dy];
    held.gesture.update(() => nudge(session, held.by, held.inTime));
    session.view.result = false;
  }

  /** Placements travel as a layout, so they can go to another editor or into a file. @param {ClipboardEvent} event */
  clipboard(event) {
    const { session } = this.editor;
    const data = event.clipboardData;
    event.stopPropagation();
    if (isTyping(event) || String(getSelection()) || session.problem || !data) return;
    event.preventDefault();
    if (event.type !== "paste") {
      if (!session.selection.length) return;
      // Counted from 0, as they may go to a canvas of another length.
      const placements = session.resolved(session.selection).map((p) => ({ ...p, keys: session.resolved(p.keys) }));
      data.setData("text/plain", serialise({ ...parse(BLANK), placements }));
      const cut = session.editable.map((each) => session.layout.placements.indexOf(each));
      if (event.type === "cut")
        session.edit(() => {
          session.layout.placements = session.layout.placements.filter((_, index) => !cut.includes(index));
          session.select([]);
        });
    } else if (data.files.length) addFiles(session, [...data.files]);
    else {
      try {
        const copied = parse(data.getData("text/plain"));
        countFrames(copied, session.settings);
        session.edit(() => addCopies(session, copied.placements, session.hand.frame));
      } catch {
        session.notice = "The clipboard holds no picture and no placements.";
      }
    }
    session.changed();
  }
}
