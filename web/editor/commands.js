// What the toolbars and the keyboard can do.

import { addKey, addPrompt, duplicate, keyHere, remove, restack, setBox, shift } from "./edits.js";
import { addFiles, chooseFiles } from "./uploads.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {{ label: string, icon: string, key?: string, run(): void, on?(): boolean, enabled?(): boolean }} Command */

/** @type {(session: Session) => { playing: () => boolean, toggle: () => void }} */
function player(session) {
  let request = 0;
  const toggle = () => {
    cancelAnimationFrame(request);
    let last = performance.now();
    const tick = () => {
      const { fps, length } = session.settings;
      const frames = Math.floor(((performance.now() - last) * fps) / 1000);
      last += (frames * 1000) / fps;
      if (frames) session.seek((session.view.frame + frames) % length);
      request = requestAnimationFrame(tick);
    };
    request = request ? 0 : requestAnimationFrame(tick);
  };
  return { playing: () => request > 0, toggle };
}

/** @type {(session: Session, timeline: import("./timeline.js").Timeline) => Record<string, Command>} */
export function commands(session, timeline) {
  const { playing, toggle: play } = player(session);
  const selected = () => session.selection.length > 0;
  /** @type {(change: (session: Session) => void) => () => void} */
  const edit = (change) => () => session.edit(() => change(session));
  /** @param {"snap" | "onion" | "grid" | "crop" | "seconds" | "full" | "json" | "showResult"} name */
  const toggle = (name) => ({ run: () => (session.view[name] = !session.view[name]), on: () => session.view[name] });
  const keyed = () => session.selection.some((placement) => keyHere(session, placement));
  const toggleKey = () => {
    const removing = keyed();
    for (const placement of session.selection) {
      const key = removing ? keyHere(session, placement) : void addKey(session, placement);
      placement.keys = placement.keys.filter((other) => other !== key);
    }
  };
  const afterStart = () => session.selection.some((placement) => session.view.frame > session.span(placement)[0]);
  return {
    add: {
      label: "Add media",
      icon: "M8 3v10M3 8h10",
      run: () => chooseFiles(true, (files) => addFiles(session, files)),
    },
    prompt: {
      label: "Add a prompt at the playhead",
      key: "P",
      icon: "M3 5V3h10v2M8 3v10M6 13h4",
      run: edit(addPrompt),
    },
    key: {
      label: "Key at the playhead",
      key: "K",
      icon: "M8 2.5 13.5 8 8 13.5 2.5 8z",
      run: edit(toggleKey),
      on: keyed,
      enabled: afterStart,
    },
    crop: { label: "Crop", key: "C", icon: "M4 1.5V12h10.5M1.5 4H12v10.5", ...toggle("crop") },
    duplicate: {
      label: "Duplicate",
      key: "Ctrl+D",
      icon: "M6 6h8v8H6zM10 3.5V2H2v8h1.5",
      run: edit(duplicate),
      enabled: selected,
    },
    raise: {
      label: "Bring forward",
      key: "]",
      icon: "M8 13V3M4 7l4-4 4 4",
      run: edit(() => restack(session, 1)),
      enabled: selected,
    },
    lower: {
      label: "Send backward",
      key: "[",
      icon: "M8 3v10M4 9l4 4 4-4",
      run: edit(() => restack(session, -1)),
      enabled: selected,
    },
    remove: {
      label: "Delete",
      key: "Delete",
      icon: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
      run: edit(remove),
      enabled: () => selected() || session.view.prompt >= 0,
    },
    undo: {
      label: "Undo",
      icon: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
      run: () => session.host.command("Comfy.Undo"),
    },
    redo: {
      label: "Redo",
      icon: "m10 3 3 3-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
      run: () => session.host.command("Comfy.Redo"),
    },
    snap: { label: "Snapping", icon: "M3 2v6a5 5 0 0 0 10 0V2h-3v6a2 2 0 0 1-4 0V2zM3 5h3M10 5h3", ...toggle("snap") },
    onion: { label: "Onion skin", icon: "M6 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M10.5 4a4 4 0 0 1 0 8", ...toggle("onion") },
    grid: { label: "Token grid", icon: "M2 2h12v12H2zM6 2v12M10 2v12M2 6h12M2 10h12", ...toggle("grid") },
    json: { label: "Layout JSON", icon: "M5.5 4 2 8l3.5 4M10.5 4 14 8l-3.5 4", ...toggle("json") },
    full: { label: "Full window", key: "F", icon: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4", ...toggle("full") },
    play: { label: "Play", key: "Space", icon: "M4.5 2.5v11L13 8z", run: play, on: playing },
    loop: {
      label: "Loop",
      icon: "M2 8V7a3 3 0 0 1 3-3h9l-2-2M14 8v1a3 3 0 0 1-3 3H2l2 2",
      run: edit(({ layout }) => (layout.loop = !layout.loop)),
      on: () => session.settings.loop,
      enabled: () => !session.connected.includes("canvas"),
    },
    result: {
      label: "Result",
      key: "R",
      icon: "M1.5 8Q8 -.5 14.5 8 8 16.5 1.5 8M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
      ...toggle("showResult"),
      enabled: () => Boolean(session.view.result),
    },
    seconds: { label: "Show seconds", icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5", ...toggle("seconds") },
    zoomOut: {
      label: "Zoom out",
      key: "-",
      icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4",
      run: () => timeline.zoomTo(session.view.zoom / 2),
    },
    zoomIn: {
      label: "Zoom in",
      key: "=",
      icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4M7 5v4",
      run: () => timeline.zoomTo(session.view.zoom * 2),
    },
  };
}

/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Whether the key was ours. @type {(session: Session, all: Record<string, Command>, event: KeyboardEvent) => boolean} */
export function onKey(session, all, event) {
  const plain =
    { " ": "Space", Backspace: "Delete", "+": "=" }[event.key] ??
    (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const name = (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + plain;
  const command = Object.values(all).find(({ key }) => key === name);
  const [dx, dy] = (ARROWS[name] ?? [0, 0]).map((step) => step * (event.shiftKey ? 10 : 1));
  const { selection, settings, view } = session;
  if (command) {
    if (command.enabled?.() ?? true) command.run();
  } else if (name === "Ctrl+A") session.select(session.layout.placements);
  else if (name === "Escape" && view.full && !selection.length) view.full = false;
  else if (name === "Escape") session.select([]);
  else if (name === "," || name === ".") session.seek(view.frame + (name === "," ? -1 : 1));
  else if (!dx && !dy) return false;
  else if (!selection.length) session.seek(view.frame + dx);
  else if (event.altKey) session.edit(() => (view.frame += shift(session, selection, dx)));
  else {
    for (const placement of selection) {
      const { x, y } = session.box(placement);
      setBox(session, placement, { x: x + dx / settings.width, y: y + dy / settings.height });
    }
    session.commit();
  }
  session.changed();
  return true;
}
