// What the toolbars and the keyboard can do.

import { addPrompt, toggleMarker } from "./canvas_edits.js";
import { clipInHand, cutsOf, isOnCut, toggleCut } from "./cuts.js";
import { restack } from "./edits.js";
import { keysInHand } from "./keys.js";
import { deleteShot, endShot, moveShot, shotIndex, shotsOf } from "./shot_edits.js";
import { hasCanvasOf, meeting, redoRange, restoreCanvas, toggleKeep, toggleLock } from "./takes.js";
import { addCopies, split, splitFrame } from "./time_edits.js";
import { addFiles, chooseFiles } from "./uploads.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {{ label: string, icon?: string, keys?: string[], hint?: string, run(): void, on?(): boolean, enabled?(): unknown }} Command */

/** The commands that go on while their key is held. Any other would undo itself, or go on to something else. */
export const REPEATING = "undo redo back on earlier later above below raise lower zoomIn zoomOut".split(" ");

/** The smallest thing in hand: a key at the playhead, a shape, a prompt, or the selected placements. @type {(session: Session) => void} */
export function remove(session) {
  const { layout, editable, shape, prompt } = session;
  const keys = keysInHand(session);
  if (keys?.here && !(shape && keys.frames.length === 1)) keys.remove();
  else if (shape) session.editable[0]?.paint.shapes.splice(session.hand.shape--, 1);
  else if (session.view.tool !== "camera" && !session.isPainting) {
    layout.placements = layout.placements.filter((placement) => !editable.includes(placement));
    layout.prompts = layout.prompts.filter((other) => other !== prompt);
    session.select([]);
  }
}

/** The next track down (1) or up (-1). The prompts come first, as they lie above. @type {(session: Session, step: number) => void} */
function stepTrack(session, step) {
  const { prompts, placements } = session.layout;
  const all = [
    ...prompts.toSorted((a, b) => session.resolve(a.first) - session.resolve(b.first)),
    ...placements.toReversed(),
  ];
  const at = all.findIndex((each) => each === session.prompt || each === session.selection[0]);
  const next = all.at(at < 0 ? Math.min(0, step) : (at + step) % all.length);
  if (next && "text" in next) session.select([], prompts.indexOf(next));
  else if (next) session.select([next]);
  const [start, stop] = !next ? [0, Infinity] : "text" in next ? session.between(next) : session.span(next);
  session.seek(Math.max(start, Math.min(session.hand.frame, stop - 1)));
}

/** To the next key or marker, or cut or end of what is selected. @type {(session: Session, step: number) => void} */
function stepKey(session, step) {
  const ends = session.selection.map((each) => session.span(each)).flatMap(([start, stop]) => [start, stop - 1]);
  const stops = [
    0,
    session.settings.length - 1,
    ...ends,
    ...session.selection.flatMap((each) => cutsOf(session, each)),
    ...session.layout.markers,
    ...(keysInHand(session)?.frames ?? []),
  ];
  const ahead = stops.map((frame) => (frame - session.hand.frame) * step).filter((distance) => distance > 0);
  if (ahead.length) session.seek(session.hand.frame + step * Math.min(...ahead));
}

/** @type {(editor: import("./editor.js").Editor) => Record<string, Command>} */
export function commands({ session, timeline, player, inspector }) {
  const { view } = session;
  /** @type {(change: (session: Session) => void) => () => void} */
  const edit = (change) => () => {
    session.edit(() => change(session));
    view.result = false;
  };
  /** @param {"snap" | "onion" | "grid" | "seconds" | "full" | "json" | "result"} name */
  const toggle = (name) => ({ run: () => (view[name] = !view[name]), on: () => view[name] });
  /** @type {(name: Tool, label: string, key: string, icon: string, hint?: string) => Command} */
  const tool = (name, label, key, icon, hint) => ({
    ...{ label, icon, hint, keys: [key], on: () => view.tool === name },
    run: () => Object.assign(view, { tool: view.tool === name ? "select" : name, result: false }),
  });
  const selected = () => session.selection.length;
  const kept = () => session.isKeeping || session.take?.files.length;
  const needsTake = "Drag in the Windows lane to choose frames. The workflow needs a Save Take node.";
  /** @type {(end: keyof Frames) => () => void} */
  const mark = (end) => () => {
    const range = { first: 0, last: session.settings.length - 1, ...view.range, [end]: session.hand.frame };
    view.range = range.first <= range.last ? range : { first: session.hand.frame, last: session.hand.frame };
  };
  const subtracts = "Hold Alt to take away.";
  return {
    add: {
      label: "Add media",
      icon: "M8 3v10M3 8h10",
      run: () => chooseFiles(true, (files) => addFiles(session, files)),
    },
    select: tool("select", "Select", "V", "M4 2v11l3-3 2 4 2-1-2-4h4z"),
    crop: tool("crop", "Crop", "C", "M4 1.5V12h10.5M1.5 4H12v10.5"),
    brush: tool("brush", "Brush", "B", "M14 2 7 9l1.5 1.5L14 2M6.5 9.5C3 9 4 13 2 14c3 .5 6.5 0 6-3", subtracts),
    lasso: tool("lasso", "Lasso", "L", "M5 10.5C-1 8 3 2 9 2.5s7 7-1 8c-3 0-4-2-3 0s0 3-2 3.5", subtracts),
    rectangle: tool(
      "rectangle",
      "Rectangle",
      "U",
      "M2 5V3h2M7 3h2M12 3h2v2M14 7v2M14 11v2h-2M9 13H7M4 13H2v-2M2 9V7",
      subtracts,
    ),
    shape: tool(
      "shape",
      "Move a shape",
      "G",
      "M8 1.5v13M1.5 8h13M6 3.5l2-2 2 2M6 12.5l2 2 2-2M3.5 6l-2 2 2 2M12.5 6l2 2-2 2",
      "Each move makes a key at the playhead.",
    ),
    camera: tool("camera", "Camera", "A", "M1.5 4.5h9v7h-9zM10.5 7l4-2v6l-4-2"),
    prompt: {
      label: "Add a prompt at the playhead",
      keys: ["P"],
      icon: "M3 5V3h10v2M8 3v10M6 13h4",
      run() {
        view.tool = "select";
        edit(addPrompt)();
        inspector.focus("Text");
      },
    },
    key: {
      label: "Key at the playhead",
      keys: ["K"],
      icon: "M8 2.5 13.5 8 8 13.5 2.5 8z",
      run: edit(() => keysInHand(session)?.[keysInHand(session)?.here ? "remove" : "add"]()),
      on: () => Boolean(keysInHand(session)?.here),
      enabled: () => keysInHand(session)?.canAdd || keysInHand(session)?.here,
    },
    marker: {
      label: "Marker at the playhead",
      keys: ["M"],
      icon: "M4 14V2h8l-2 3 2 3H4",
      run: () => session.edit(() => toggleMarker(session)),
      on: () => session.layout.markers.some((frame) => session.resolve(frame) === session.hand.frame),
    },
    split: {
      label: "Split at the playhead",
      keys: ["S"],
      icon: "M8 1.5v13M5.5 5H2v6h3.5M10.5 5H14v6h-3.5",
      run: edit(split),
      enabled: () => session.editable.some((placement) => splitFrame(session, placement)),
    },
    cut: {
      label: "Cut in the footage",
      keys: ["X"],
      icon: "M4 2l6.5 8.5M12 2l-6.5 8.5M4.2 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4M11.8 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
      hint: "Says whether the selected clip starts a new shot at the playhead. The model sees nothing across a cut.",
      run: edit(toggleCut),
      on: () => isOnCut(session),
      enabled: () => clipInHand(session),
    },
    shotEarlier: {
      label: "Move the shot earlier",
      icon: "M9 4h5v8H9zM6 8H1.5M4 5.5 1.5 8 4 10.5",
      run: edit(() => moveShot(session, -1)),
      enabled: () => shotIndex(session) > 0,
    },
    shotLater: {
      label: "Move the shot later",
      icon: "M2 4h5v8H2zM10 8h4.5M12 5.5 14.5 8 12 10.5",
      run: edit(() => moveShot(session, 1)),
      enabled: () => shotIndex(session) < shotsOf(session).length - 1,
    },
    shotEnd: {
      label: "End the shot here",
      icon: "M8 4H2v8h6M8 1.5v13M14.5 8H10.5M12.5 6l-2 2 2 2",
      hint: "The playhead becomes its last frame, and the later shots close up.",
      run: edit(endShot),
      enabled: () => shotsOf(session)[shotIndex(session)]?.[1] > session.hand.frame + 1,
    },
    shotDelete: {
      label: "Delete the shot",
      icon: "M2 3.5h12v9H2zM6 6l4 4M10 6l-4 4",
      run: edit(deleteShot),
      enabled: () => shotsOf(session).length > 1,
    },
    duplicate: {
      label: "Duplicate",
      keys: ["Ctrl+D"],
      icon: "M6 6h8v8H6zM10 3.5V2H2v8h1.5",
      run: edit(() => addCopies(session, session.selection)),
      enabled: selected,
    },
    raise: {
      label: "Bring forward",
      keys: ["]"],
      icon: "M8 13V3M4 7l4-4 4 4",
      run: edit(() => restack(session, 1)),
      enabled: selected,
    },
    lower: {
      label: "Send backward",
      keys: ["["],
      icon: "M8 3v10M4 9l4 4 4-4",
      run: edit(() => restack(session, -1)),
      enabled: selected,
    },
    remove: {
      label: "Delete",
      keys: ["Delete", "Backspace"],
      icon: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
      run: edit(remove),
      enabled: () => session.editable.length || session.prompt || keysInHand(session)?.here,
    },
    undo: {
      label: "Undo",
      keys: ["Ctrl+Z"],
      icon: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
      run: () => (session.undo(), (view.result = false)),
      enabled: () => session.canUndo,
    },
    redo: {
      label: "Redo",
      keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
      icon: "m10 3 3 3-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
      run: () => (session.redo(), (view.result = false)),
      enabled: () => session.canRedo,
    },
    snap: { label: "Snapping", icon: "M3 2v6a5 5 0 0 0 10 0V2h-3v6a2 2 0 0 1-4 0V2zM3 5h3M10 5h3", ...toggle("snap") },
    onion: { label: "Onion skin", icon: "M6 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M10.5 4a4 4 0 0 1 0 8", ...toggle("onion") },
    grid: {
      label: "Token grid",
      icon: "M2 2h12v12H2zM6 2v12M10 2v12M2 6h12M2 10h12",
      ...toggle("grid"),
      enabled: () => session.forecast.model,
    },
    json: { label: "Layout JSON", icon: "M5.5 4 2 8l3.5 4M10.5 4 14 8l-3.5 4", ...toggle("json") },
    full: { label: "Full window", keys: ["F"], icon: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4", ...toggle("full") },
    play: {
      label: "Play",
      keys: ["Space"],
      icon: "M4.5 2.5v11L13 8z",
      run: () => (player.isPlaying ? player.stop() : player.play()),
      on: () => player.isPlaying,
    },
    run: { label: "Run", hint: "Ctrl+Enter", run: () => session.home?.run() },
    result: {
      label: "Result",
      keys: ["R"],
      icon: "M1.5 8Q8 -.5 14.5 8 8 16.5 1.5 8M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
      ...toggle("result"),
      enabled: () => session.take,
    },
    keep: {
      label: "Keep",
      hint: "A run then changes this take only where the canvas has changed, whatever the sampler's prompt and seed.",
      run: () => session.edit(() => toggleKeep(session)),
      on: () => session.isKeeping,
      enabled: kept,
    },
    restore: {
      label: "Restore its canvas",
      icon: "M2.5 8A5.5 5.5 0 1 0 4 4.2M2 2v3.2h3.2M8 5v3.3l2 1.2",
      hint: "Brings back the canvas that this take was made from. Undo takes that back.",
      run: () => restoreCanvas(session),
      enabled: () => session.take?.layout && !hasCanvasOf(session, session.take),
    },
    redoRange: {
      label: "Redo range",
      hint: needsTake,
      run: () => view.range && redoRange(session, view.range),
      enabled: () => view.range && kept(),
    },
    lock: {
      label: "Lock range",
      hint: needsTake,
      run: () => session.edit(() => view.range && toggleLock(session, view.range)),
      on: () => Boolean(view.range && meeting(session, session.layout.take.locked, view.range).length),
      enabled: () => view.range && kept(),
    },
    seconds: { label: "Show seconds", icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5", ...toggle("seconds") },
    zoomOut: {
      label: "Zoom out",
      keys: ["-"],
      icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4",
      run: () => timeline.zoomTo(view.zoom / 2),
    },
    zoomIn: {
      label: "Zoom in",
      keys: ["=", "+"],
      icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4M7 5v4",
      run: () => timeline.zoomTo(view.zoom * 2),
    },
    all: { label: "Select all", keys: ["Ctrl+A"], run: () => session.select(session.layout.placements) },
    back: { label: "A frame back", keys: [","], run: () => session.seek(session.hand.frame - 1) },
    on: { label: "A frame on", keys: ["."], run: () => session.seek(session.hand.frame + 1) },
    start: { label: "To the start", keys: ["Home"], run: () => session.seek(0) },
    end: { label: "To the end", keys: ["End"], run: () => session.seek(session.settings.length - 1) },
    earlier: { label: "To the key before", keys: ["J"], run: () => stepKey(session, -1) },
    later: { label: "To the next key", keys: ["N"], run: () => stepKey(session, 1) },
    above: { label: "The track above", keys: ["PageUp"], run: () => stepTrack(session, -1) },
    below: { label: "The track below", keys: ["PageDown"], run: () => stepTrack(session, 1) },
    from: { label: "Start the range here", keys: ["I"], run: mark("first") },
    to: { label: "End the range here", keys: ["O"], run: mark("last") },
  };
}
