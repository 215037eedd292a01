// Numbers and choices for whatever is in hand: the camera, paint, placements, a prompt, or the canvas itself.

import { FULL } from "./boxes.js";
import { movePrompt, removeCamera, setCamera, setLength, setSize, takeCanvasFrom } from "./canvas_edits.js";
import { poseOf } from "./composite.js";
import { canCut } from "./cuts.js";
import { el } from "./dom.js";
import { add, canFade, cropTo, reshape, setBox, setRole } from "./edits.js";
import { button, field, group, text } from "./fields.js";
import { setRate } from "./frame_rate.js";
import { unfoldForCamera } from "./framing.js";
import { cameraBox } from "./geometry.js";
import { WHOLE_EASING } from "./key_edits.js";
import { keysInHand } from "./keys.js";
import { make, rules } from "./layout.js";
import { keyShape, paintTime, poseAt } from "./paint.js";
import { nameOf } from "./scene.js";
import { setStop, shift } from "./time_edits.js";
import { chooseMatte, chooseReplacement, relink } from "./uploads.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./fields.js").Part} Part */

const OVERLAYS = "Overlays stay on screen while this camera moves. A Camera Move node after the editor moves them too.";

/** @type {(session: Session, label: string, change: () => void) => Part} */
const action = (session, label, change) => button(label, () => (session.edit(change), (session.view.result = false)));

/** A field that reads and writes one key of a part of the layout. @type {(session: Session, label: string, kind: string, name: string, of: () => any[], unit?: () => number) => Part} */
const direct = (session, label, kind, name, of, unit) =>
  field(
    session,
    label,
    rules(kind, name),
    () => of()[0][name],
    (value) => of().forEach((part) => (part[name] = value)),
    unit,
  );

/** @type {(session: Session) => Part[]} */
function canvasPanel(session) {
  /** @type {(label: string, name: keyof Settings, set: (value: any) => void) => Part} */
  const setting = (label, name, set) => field(session, label, rules("Layout", name), () => session.settings[name], set);
  const unplaced = () =>
    session.connected.filter(
      (name) => name !== "canvas" && !session.layout.placements.some(({ socket }) => socket === name),
    );
  const described = (/** @type {Settings} */ { width, height, length, fps }) =>
    `${width} × ${height}, ${length} frames at ${Number(fps.toFixed(3))} fps, as the connected canvas sets it.`;
  return [
    text("h4", () => "Canvas"),
    text(
      "p",
      () => session.isChained && (session.base ? described(session.base) : "The connected canvas shows after a run."),
    ),
    group(
      () => !session.isChained,
      setting("Width", "width", (width) => setSize(session, width, session.settings.height)),
      setting("Height", "height", (height) => setSize(session, session.settings.width, height)),
      setting("Frames", "length", (length) => setLength(session, length)),
      setting("Frame rate", "fps", (fps) => setRate(session, fps)),
      setting("Loop", "loop", (loop) => (session.layout.loop = loop)),
    ),
    group(
      () => unplaced().length,
      action(session, "Place what is connected", () =>
        add(
          session,
          unplaced().map((socket) => make("LayoutPlacement", { socket, frame: session.hand.frame })),
        ),
      ),
    ),
    group(
      () => session.forecast.plan,
      text("h4", () => "Plan"),
      text("p", () => session.forecast.plan?.report.replaceAll("\n", "\n\n"), "vc-report"),
    ),
  ];
}

/** @type {(session: Session) => Part[]} */
function promptPanel(session) {
  const span = () => session.between(/** @type {PromptRange} */ (session.prompt));
  const frame = rules("LayoutPrompt", "first");
  return [
    text("h4", () => "Prompt"),
    direct(session, "Text", "LayoutPrompt", "text", () => [session.prompt]),
    field(
      session,
      "First frame",
      frame,
      () => span()[0],
      (to) => movePrompt(session, "start", session.resolve(to) - span()[0]),
    ),
    field(
      session,
      "Last frame",
      frame,
      () => span()[1] - 1,
      (to) => movePrompt(session, "stop", session.resolve(to) + 1 - span()[1]),
    ),
    direct(session, "Starts with a cut", "LayoutPrompt", "cut", () => [session.prompt]),
    group(
      () => session.prompt?.cut,
      direct(session, "Carry the sound on", "LayoutPrompt", "carry_sound", () => [session.prompt]),
    ),
  ];
}

/** @type {(session: Session) => Part} */
function keyPanel(session) {
  const here = () => keysInHand(session)?.here;
  const move = (/** @type {number} */ frame) => keysInHand(session)?.move(session.resolve(frame));
  const ease = (/** @type {Easing | undefined} */ easing) => Object.assign(here() ?? {}, WHOLE_EASING, { easing });
  return group(
    here,
    field(session, "Key frame", rules("LayoutKey", "frame"), () => session.hand.frame, move),
    group(
      () => here()?.easing,
      field(session, "Easing", rules("LayoutKey", "easing"), () => here()?.easing, ease),
    ),
    group(
      () => here()?.ease_from || (here()?.ease_to ?? 1) < 1,
      text("p", () => "This key has a part of a longer move's easing."),
      action(session, "Reset easing", () => ease(here()?.easing)),
    ),
  );
}

/** @type {(session: Session) => Part[]} */
function cameraPanel(session) {
  const now = () => {
    const { x, y, width: zoom, rotation } = session.cameraBox();
    return make("CameraKey", { frame: 0, pan: (1 - zoom) / 2 - x, tilt: y - (1 - zoom) / 2, zoom, roll: -rotation });
  };
  const amount = (/** @type {string} */ label, name = label.toLowerCase()) =>
    field(
      session,
      label,
      rules("CameraKey", name),
      () => now()[name],
      (to) => setCamera(session, cameraBox({ ...now(), [name]: to })),
    );
  return [
    text("h4", () => "Camera"),
    text("p", () => "Drag the frame, a corner or the knob. Each change makes a key at the playhead."),
    text("p", () => session.layout.placements.some(({ role }) => role === "overlay") && OVERLAYS),
    ...["Pan", "Tilt", "Zoom", "Roll"].map((label) => amount(label)),
    keyPanel(session),
    group(
      () => session.layout.camera.length,
      action(session, "Remove camera", () => removeCamera(session)),
    ),
  ];
}

/** @type {(session: Session) => Part[]} */
function paintPanel(session) {
  const lone = () => /** @type {Placement} */ (session.lone);
  const shape = () => /** @type {Shape} */ (session.shape);
  const time = () => paintTime(session, lone());
  const rows = () => session.lone && session.info(session.lone)?.size[1];
  const pixels = () => rows() ?? session.settings.height;
  const marks = { ...rules("Paint", "marks"), labels: { generate: "is removed", keep: "is kept" } };
  const brush = { type: "number", minimum: 0.001, maximum: 0.5 };
  const scale = (/** @type {number} */ to) => keyShape(session, { scale: to });
  return [
    text("h4", () => (session.lone ? `Paint on ${nameOf(session.lone)}` : "Paint")),
    text("p", () => !session.lone?.paint.shapes.length && "Paint over what to remove, or around a subject to keep."),
    field(
      session,
      "Brush size",
      brush,
      () => session.view.brush,
      (to) => (session.view.brush = to),
      () => 2 * pixels(),
    ),
    group(
      () => session.lone && !session.lone.locked,
      direct(session, "Feather", "Paint", "feather", () => [lone().paint], pixels),
      field(
        session,
        "What is painted",
        marks,
        () => lone().paint.marks,
        (to) => (lone().paint.marks = to),
      ),
      group(
        () => session.shape,
        field(
          session,
          "Shape size %",
          rules("ShapeKey", "scale"),
          () => poseAt(shape(), time()).scale,
          scale,
          () => 100,
        ),
        text("h4", () => `Shape ${session.hand.shape + 1} of ${lone().paint.shapes.length}`),
        text("p", () => "To follow an object, go to another frame and move the shape (G)."),
        action(session, "Start here", () =>
          Object.assign(shape(), { first: time(), last: Math.max(time(), shape().last) }),
        ),
        action(session, "End here", () =>
          Object.assign(shape(), { last: time(), first: Math.min(time(), shape().first) }),
        ),
        action(session, "On every frame", () =>
          Object.assign(shape(), { first: 0, last: rules("Shape", "last").maximum }),
        ),
        keyPanel(session),
      ),
      group(
        () => lone().paint.shapes.length,
        button("Next shape", () => (session.hand.shape = (session.hand.shape + 1) % lone().paint.shapes.length)),
        action(session, "Clear the paint", () => (lone().paint = make("Paint", {}))),
      ),
    ),
  ];
}

/** As a drag would crop it. @type {(session: Session) => Part[]} */
function cropFields(session) {
  const cuts = (/** @type {Placement} */ placement) => {
    const [x, y, width, height] = poseOf(session, placement).shown;
    return { left: x, top: y, right: 1 - x - width, bottom: 1 - y - height };
  };
  return /** @type {const} */ (["left", "right", "top", "bottom"]).map((side) => {
    const set = (/** @type {number} */ cut) =>
      session.editable.forEach((placement) => {
        const { left, top, right, bottom } = Object.assign(cuts(placement), { [side]: cut });
        cropTo(session, placement, [left, top, 1 - left - right, 1 - top - bottom]);
      });
    return field(
      session,
      `Crop ${side} %`,
      rules("Crop", side),
      () => cuts(session.selection[0])[side],
      set,
      () => 100,
    );
  });
}

/** @type {(session: Session) => Part[]} */
function placementPanel(session) {
  const lead = () => session.editable[0] ?? session.selection[0];
  const [role, info] = [() => session.role(lead()), () => session.info(lead())];
  /** @type {(label: string, name: string, get: (p: Placement) => unknown, set: (p: Placement, value: any) => void, unit?: () => number) => Part} */
  const each = (label, name, get, set, unit) =>
    field(
      session,
      label,
      rules("LayoutPlacement", name),
      () => get(lead()),
      (value) => session.editable.forEach((p) => set(p, value)),
      unit,
    );
  /** @type {(label: string, name: keyof Placement) => Part} */
  const plain = (label, name) => direct(session, label, "LayoutPlacement", name, () => session.editable);
  /** @type {(label: string, name: keyof Box, unit?: () => number) => Part} */
  const box = (label, name, unit) =>
    each(
      label,
      name,
      (p) => session.box(p)[name],
      (p, value) => reshape(session, p, { [name]: value }, "contain"),
      unit,
    );
  /** From its own end, even if it was split off. @type {(label: string, name: "fade_in" | "fade_out", rest: keyof Placement) => Part} */
  const fade = (label, name, rest) =>
    each(
      label,
      name,
      (p) => p[name],
      (p, frames) => Object.assign(p, { [name]: frames, [rest]: 0 }),
    );
  /** @type {(label: string, fit: Placement["fit"]) => Part} */
  const whole = (label, fit) =>
    action(session, label, () =>
      session.editable.forEach((p) => {
        setBox(session, Object.assign(p, { fit }), FULL);
        unfoldForCamera(session, p);
      }),
    );
  const [across, down] = [() => session.settings.width, () => session.settings.height];
  const setFrame = (/** @type {number} */ frame) => {
    shift(session, session.editable, session.resolve(frame) - session.span(lead())[0]);
    if (frame < 0 && session.lone && session.span(lead())[0] === session.resolve(frame)) lead().frame = frame;
    session.seek(session.span(lead())[0]);
  };
  const title = text("h4", () =>
    session.lone
      ? `${session.number(session.hand.selected[0])}  ${nameOf(lead())}`
      : `${session.selection.length} placements`,
  );
  title.element.ariaLive = "polite";
  return [
    title,
    text("p", () => session.trouble(lead()), "vc-warn"),
    group(
      () => session.lone && session.faultyPart(lead()),
      button("Relink…", () => relink(session)),
    ),
    text("p", () => role() === "overlay" && session.layout.camera.length > 0 && OVERLAYS),
    text(
      "p",
      () => session.isHeld(lead()) && "It is held for the camera, until you remove that or change its duration.",
    ),
    group(
      () => session.editable.length,
      group(() => session.view.tool === "crop" && session.isPlaced(lead()), ...cropFields(session)),
      each("Role", "role", role, (p, to) => setRole(session, p, to)),
      group(() => role() !== "sound", plain("Strength", "strength")),
      field(session, "Frame", rules("LayoutPlacement", "frame"), () => session.span(lead())[0], setFrame),
      each(
        "Duration",
        "duration",
        (p) => session.span(p)[1] - session.span(p)[0],
        (p, frames) => setStop(session, p, session.span(p)[0] + frames),
      ),
      group(
        () => session.isPlaced(lead()),
        ...[box("X", "x", across), box("Y", "y", down), box("Width", "width", across), box("Height", "height", down)],
        ...[
          box("Rotation", "rotation"),
          plain("Fit", "fit"),
          whole("Fit to canvas", "contain"),
          whole("Fill canvas", "cover"),
        ],
        keyPanel(session),
        group(() => lead().fit !== "stretch", plain("Align", "align")),
        group(() => lead().keys.length || lead().pin === "keys", plain("Pin on", "pin")),
      ),
      group(
        () => info()?.sheet !== 1,
        each(
          "Trim",
          "trim",
          (p) => p.trim,
          (p, trim) => (p.trim = Math.min(trim, (session.info(p)?.length ?? Infinity) - 1)),
        ),
      ),
      group(() => role() !== "control" && (info()?.sheet !== 1 || role() === "picture"), plain("Sound", "sound")),
      group(() => info()?.sound, plain("Gain, dB", "gain")),
      group(
        () => canFade(session, lead()),
        fade("Fade in", "fade_in", "split_before"),
        fade("Fade out", "fade_out", "split_after"),
      ),
      group(() => lead().matte !== null, plain("Matte marks", "matte_marks")),
      group(() => role() === "picture", plain("Restore", "restore"), plain("Erase", "erases")),
      group(() => canCut(session, lead()), plain("Find cuts", "find_cuts")),
    ),
    direct(session, "Hide", "LayoutPlacement", "hidden", () => session.selection),
    direct(session, "Lock", "LayoutPlacement", "locked", () => session.selection),
    group(
      () => session.lone && !lead().locked,
      button("Replace file…", () => chooseReplacement(session)),
      group(
        () => role() !== "sound" && lead().matte === null,
        button("Add matte…", () => chooseMatte(session)),
      ),
      group(
        () => lead().matte !== null,
        action(session, "Remove matte", () => Object.assign(lead(), { matte: null, matte_marks: "keep" })),
      ),
      group(
        () => info() && !session.isChained,
        action(session, "Canvas from this", () => takeCanvasFrom(session, lead())),
      ),
    ),
  ];
}

export class Inspector {
  /** @param {Session} session */
  constructor(session) {
    const panels = { cameraPanel, paintPanel, placementPanel, promptPanel, canvasPanel };
    const current = () =>
      session.view.tool === "camera"
        ? cameraPanel
        : session.isPainting
          ? paintPanel
          : session.selection.length
            ? placementPanel
            : session.prompt
              ? promptPanel
              : canvasPanel;
    this.all = group(
      () => true,
      ...Object.values(panels).map((panel) => group(() => current() === panel, ...panel(session))),
    );
    this.element = el("div", { className: "vc-inspector", onclick: () => session.changed() }, this.all.element);
    session.listeners.push(this.all.refresh);
  }

  /** At once, so that the next key is typed into it. @param {string} label */
  focus(label) {
    this.all.refresh();
    /** @type {HTMLElement | null} */ (this.element.querySelector(`[aria-label="${label}"]`))?.focus();
  }
}
