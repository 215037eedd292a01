// Draws the ruler, the lanes and one track for each placement. Only the rows in view are drawn.

import { cutsOf } from "./cuts.js";
import { clear, el, layerColour, themeOf } from "./dom.js";
import { startsSlot } from "./geometry.js";
import { nameOf } from "./scene.js";

/** @typedef {CanvasRenderingContext2D} Context */
export const [LABELS, LANE, ROW, TOGGLE] = [184, 22, 30, 20];
const TAIL = 16;
const PEAKS = 100; // a second
/** The switches beside a track's name, each with its icon for off and for on. */
export const TOGGLES = /** @type {const} */ ([
  [
    "hidden",
    "M1.5 8Q8 -.5 14.5 8 8 16.5 1.5 8M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3",
    "M1.5 6Q8 14 14.5 6M4 9l-2 3M8 10v3M12 9l2 3",
  ],
  ["locked", "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5-.5", "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5"],
]);

export class Timeline {
  canvas = el("canvas");
  #extent = el("div", {}, this.canvas);
  element = el("div", { className: "vc-timeline", tabIndex: -1 }, this.#extent);
  /** Pixels a frame. It stays as it is during a drag, which may change the extent. */
  scale = 1;
  #followed = "";

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => this.draw());
    this.element.addEventListener("scroll", () => session.changed());
  }

  /** The rows above the tracks. */
  get lanes() {
    const { layout, view } = this.session;
    return ["Time", "Windows", "Prompts", ...(layout.camera.length || view.tool === "camera" ? ["Camera"] : [])];
  }

  get head() {
    return this.lanes.length * LANE + 2;
  }

  /** The left edge of a frame. @param {number} frame */
  x(frame) {
    return LABELS + frame * this.scale - this.element.scrollLeft;
  }

  /** @param {number} x */
  frameAt(x) {
    return (x - this.x(0)) / this.scale;
  }

  /** The top of a track. The top layer comes first. @param {number} index */
  y(index) {
    return this.head + (this.session.layout.placements.length - 1 - index) * ROW - this.element.scrollTop;
  }

  /** @param {number} y */
  indexAt(y) {
    return -Math.floor((y - this.y(0)) / ROW);
  }

  /** A bar's left and right edges, never too narrow to take hold of. @param {Point} span @returns {Point} */
  bar([start, stop]) {
    const [left, right] = [this.x(start), Math.min(this.x(stop), this.x(0) + this.#width)];
    const spare = Math.max(0, 12 - (right - left)) / 2;
    return [left - spare, right + spare];
  }

  /** The frames of the keys on a track: its own or, while it is painted, its selected shape's. @param {Placement} placement */
  keysOf(placement) {
    const { session } = this;
    const keys = placement === session.lone && session.shape?.keys;
    const start = session.resolve(placement.frame) - placement.trim;
    return keys ? keys.map(({ frame }) => frame + start) : session.resolved(placement.keys).map(({ frame }) => frame);
  }

  /** Zooms about a point of the element. @param {number} zoom @param {number} x */
  zoomTo(zoom, x = Math.max(LABELS, this.x(this.session.hand.frame))) {
    const frame = this.frameAt(x);
    this.session.view.zoom = Math.max(1, Math.min(zoom, this.session.extent / 8));
    this.#resize();
    this.element.scrollLeft += this.x(frame) - x;
    this.session.changed();
  }

  get #width() {
    return (this.element.clientWidth - LABELS - TAIL) * this.session.view.zoom;
  }

  #resize() {
    const { element, session } = this;
    if (!session.isBusy || document.activeElement?.matches("input")) this.scale = this.#width / session.extent;
    const width = session.view.zoom > 1 ? `${LABELS + TAIL + this.#width}px` : "";
    Object.assign(this.#extent.style, { width, height: `${this.head + session.layout.placements.length * ROW}px` });
    Object.assign(this.canvas.style, { width: `${element.clientWidth}px`, height: `${element.clientHeight}px` });
  }

  /** Brings the playhead and the selected track into view when they change. */
  #follow() {
    const { element, session } = this;
    const { frame, selected } = session.hand;
    if (this.#followed === (this.#followed = `${frame} ${selected}`) || session.isBusy) return;
    const [x, y] = [this.x(frame + 0.5), this.y(selected[0])];
    if (x < LABELS || x > element.clientWidth - TAIL) element.scrollLeft += x - (LABELS + element.clientWidth) / 2;
    if (selected.length === 1)
      element.scrollTop += Math.min(0, y - this.head) || Math.max(0, y + ROW - element.clientHeight);
  }

  draw() {
    const { element, session, head } = this;
    if (!element.clientWidth) return;
    this.#resize();
    this.#follow();
    const [context, theme, width, height] = [
      clear(this.canvas),
      themeOf(element),
      element.clientWidth,
      element.clientHeight,
    ];
    const last = Math.min(this.indexAt(head), session.layout.placements.length - 1);
    const rows = Array.from(
      { length: Math.max(0, last - Math.max(0, this.indexAt(height)) + 1) },
      (_, step) => last - step,
    );
    const fill = (/** @type {string} */ fillStyle, /** @type {Rect} */ ...rect) =>
      Object.assign(context, { fillStyle }).fillRect(...rect);
    for (const index of rows) this.#track(context, index, theme);
    fill(theme.panel, 0, 0, width, head);
    this.#ruler(context, theme);
    this.#windows(context, theme);
    this.#prompts(context, theme);
    context.fillStyle = theme.ink;
    for (const { frame } of session.resolved(session.layout.camera))
      diamond(context, this.x(frame + 0.5), 3.5 * LANE, 5);
    for (const frame of session.layout.markers) {
      fill("#e8a200", this.x(session.resolve(frame) + 0.5) - 0.5, LANE - 6, 1, height);
      diamond(context, this.x(session.resolve(frame) + 0.5), LANE - 4, 4);
    }
    if (session.extent > session.settings.length) fill("#f0566a30", this.x(session.settings.length), 0, width, height);
    fill(theme.accent, this.x(session.hand.frame + 0.5) - 0.75, 0, 1.5, height);
    diamond(context, this.x(session.hand.frame + 0.5), 0, 7);

    fill(theme.panel, 0, 0, LABELS - 7, height);
    for (const index of rows) this.#label(context, index, theme);
    fill(theme.panel, 0, 0, LABELS - 7, head);
    fill(theme.line, 0, head - 1, width, 1);
    context.fillStyle = theme.dim;
    this.lanes.forEach((name, lane) => lane && context.fillText(name, 10, (lane + 0.5) * LANE));
  }

  /** @param {Context} context @param {Theme} theme */
  #ruler(context, theme) {
    const { session, scale } = this;
    const [{ length, fps, loop }, { model }] = [session.settings, session.forecast];
    const [first, stop] = [
      Math.max(0, Math.floor(this.frameAt(LABELS))),
      Math.min(length, this.frameAt(this.element.clientWidth)),
    ];
    const left = this.x(0);
    context.fillStyle = theme.line;
    for (let frame = first; model && scale > 1.2 && frame < stop; frame++) {
      const gap = startsSlot(model, frame) ? 2 : -0.3;
      context.fillRect(left + frame * scale + gap, LANE - 4, scale - gap, 3);
    }
    const unit = session.view.seconds ? fps : 1;
    const wanted = Math.max(1, 52 / scale) / unit;
    const power = 10 ** Math.floor(Math.log10(wanted));
    const step = unit * power * ([1, 2, 5].find((digit) => digit * power >= wanted) ?? 10);
    Object.assign(context, { fillStyle: theme.dim, textAlign: "center" });
    for (let tick = Math.ceil(first / step); tick * step < stop; tick++)
      context.fillText(session.time(tick * step), left + (tick * step + 0.5) * scale, 10);
    if (loop) context.fillText("↺", this.x(length) + TAIL / 2, 10);
    context.textAlign = "left";
  }

  /** A labelled bar in a lane. @param {Context} context @param {number} lane @param {Point} span @param {string} text @param {{ fill: string, line: string, ink: string }} colours */
  #chip(context, lane, span, text, { fill, line, ink }) {
    const [left, right] = this.bar(span);
    context.save();
    context.beginPath();
    context.roundRect(left + 1, lane * LANE + 2, right - left - 2, LANE - 4, 4);
    Object.assign(context, { fillStyle: fill, strokeStyle: line }).fill();
    context.stroke();
    context.clip();
    Object.assign(context, { fillStyle: ink }).fillText(
      text.slice(0, 200),
      Math.max(left, LABELS) + 6,
      (lane + 0.5) * LANE + 0.5,
    );
    context.restore();
  }

  /** What a run would sample, what is locked, and the range that is selected. @param {Context} context @param {Theme} theme */
  #windows(context, theme) {
    const { session } = this;
    const plain = { fill: theme.paper, line: theme.line, ink: theme.dim };
    session.forecast.plan?.windows.forEach((span, index) => this.#chip(context, 1, span, `Window ${index + 1}`, plain));
    const [label, locked] = session.isKeeping
      ? ["Locked", { ...plain, line: theme.ink, ink: theme.ink }]
      : ["Locked when Keep is on", plain];
    for (const lock of session.layout.take.locked) this.#chip(context, 1, session.between(lock), label, locked);
    const { range } = session.view;
    const chosen = { fill: theme.accent, line: theme.accent, ink: theme.paper };
    if (range)
      this.#chip(
        context,
        1,
        session.between(range),
        `${session.time(range.first)} to ${session.time(range.last)}`,
        chosen,
      );
  }

  /** @param {Context} context @param {Theme} theme */
  #prompts(context, theme) {
    const { session } = this;
    for (const prompt of session.layout.prompts) {
      const line = prompt === session.prompt ? theme.accent : theme.line;
      const text = `${prompt.cut ? "Cut · " : ""}${prompt.text || (prompt.cut ? "the sampler's prompt" : "Type a prompt")}`;
      this.#chip(context, 2, session.between(prompt), text, {
        fill: theme.paper,
        line,
        ink: prompt.text ? theme.ink : theme.dim,
      });
    }
  }

  /** @param {Context} context @param {number} index @param {Theme} theme */
  #track(context, index, theme) {
    const { session } = this;
    const placement = session.layout.placements[index];
    const [top, height] = [this.y(index) + 3, ROW - 6];
    const [left, right] = this.bar(session.span(placement));
    const chosen = session.hand.selected.includes(index);
    Object.assign(context, { fillStyle: chosen ? theme.accent : theme.line, globalAlpha: chosen ? 0.12 : 0.4 });
    context.fillRect(0, chosen ? top - 3 : top + ROW - 4, this.element.clientWidth, chosen ? ROW : 1);
    context.globalAlpha = placement.hidden ? 0.3 : 1;
    const bar = new Path2D();
    bar.roundRect(left, top, right - left, height, 4);
    Object.assign(context, { fillStyle: layerColour(index, placement.pin === "keys" ? 0.15 : 0.4) }).fill(bar);
    context.save();
    context.clip(bar);
    /** @type {Rect} */
    const area = [left, top, Math.min(right, this.element.clientWidth) - left, height];
    const isSound = session.role(placement) === "sound";
    if (!isSound) this.#thumbnails(context, placement, area);
    if (session.isHeard(placement))
      this.#waveform(context, placement, isSound ? area : [left, top + height - 9, area[2], 9], theme);
    context.restore();
    const strokeStyle = session.trouble(placement) ? theme.warn : layerColour(index);
    Object.assign(context, { strokeStyle, lineWidth: chosen ? 2 : 1 }).stroke(bar);
    Object.assign(context, { fillStyle: "white", strokeStyle: "black", lineWidth: 1, globalAlpha: 1 });
    for (const x of cutsOf(session, placement).map((frame) => this.x(frame))) {
      context.fillRect(x - 1.5, top - 2, 3, height + 4);
      context.strokeRect(x - 1.5, top - 2, 3, height + 4);
    }
    for (const frame of this.keysOf(placement)) {
      diamond(context, this.x(frame + 0.5), top + height / 2, 6);
      context.stroke();
    }
  }

  /** @param {Context} context @param {Placement} placement @param {Rect} area */
  #thumbnails(context, placement, [left, top, width, height]) {
    const info = this.session.info(placement);
    if (!info?.sheet) return;
    const pitch = Math.max(14, (height * info.size[0]) / info.size[1]);
    const [start] = this.session.span(placement);
    for (
      let x = left + Math.max(0, Math.floor(-left / pitch)) * pitch;
      x < left + (info.sheet > 1 ? width : 1);
      x += pitch
    ) {
      // Whole sheets are fetched, so a long clip shows the first frame of only a few.
      const stride = info.sheet * 2 ** Math.max(0, Math.ceil(Math.log2((2 * pitch) / this.scale / info.sheet)));
      const offset = this.session.offset(placement, Math.round(this.frameAt(x)));
      const picture = this.session.picture(
        placement,
        start - placement.trim + offset - (stride > info.sheet ? offset % stride : 0),
      );
      if (typeof picture !== "string")
        context.drawImage(
          picture.image,
          0,
          picture.top,
          picture.image.width,
          picture.height,
          x,
          top,
          Math.min(pitch, width),
          height,
        );
    }
  }

  /** As it will be heard, with its gain and fades. @param {Context} context @param {Placement} placement @param {Rect} area @param {Theme} theme */
  #waveform(context, placement, [left, top, width, height], theme) {
    const { session } = this;
    const [source, info, { fps }] = [session.source(placement), session.info(placement), session.settings];
    const peaks = source && info?.sound && session.media.sound(source, info);
    if (!peaks) return;
    const [[start], [rises, falls], origin] = [session.span(placement), session.fadeSpan(placement), this.x(0)];
    Object.assign(context, { fillStyle: theme.paper, globalAlpha: height < 12 ? 0.7 : 0 }).fillRect(
      left,
      top,
      width,
      height,
    );
    Object.assign(context, { fillStyle: theme.ink, globalAlpha: 0.85 }).beginPath();
    for (let x = Math.max(left, 0); x < left + width; x += 2) {
      const t = (x - origin) / this.scale;
      const [from, to] = [t, t + 2 / this.scale].map((at) => Math.floor(((at - start + placement.trim) / fps) * PEAKS));
      const peak = peaks.subarray(Math.max(0, from), Math.max(from + 1, to)).reduce((a, b) => Math.max(a, b), 0);
      const fade = Math.min(1, (t - rises) / placement.fade_in || 0, (falls - t) / placement.fade_out);
      const tall = Math.max(0.5, Math.min(1, peak * 10 ** (placement.gain / 20) * fade) * height);
      context.rect(x, top + (height - tall) / 2, 1.4, tall);
    }
    context.fill();
  }

  /** @param {Context} context @param {number} index @param {Theme} theme */
  #label(context, index, theme) {
    const { session } = this;
    const placement = session.layout.placements[index];
    const middle = this.y(index) + ROW / 2;
    Object.assign(context, { fillStyle: layerColour(index) }).fillRect(0, middle - 11, 3, 22);
    const role = placement.erases ? "erases" : session.role(placement);
    const full = `${session.number(index)}  ${nameOf(placement)}`;
    let shown = full.slice(0, 24);
    while (context.measureText(shown).width > LABELS - 28 - 2 * TOGGLE) shown = shown.slice(0, -1);
    context.fillStyle = session.trouble(placement) ? theme.warn : theme.ink;
    context.fillText(shown === full ? full : `${shown}…`, 10, middle - (role === "picture" ? 0 : 6));
    if (role !== "picture") Object.assign(context, { fillStyle: theme.dim }).fillText(role, 10, middle + 7);
    TOGGLES.forEach(([name, off, on], place) => {
      context.save();
      context.translate(LABELS - 7 - (2 - place) * TOGGLE + 1, middle - 8);
      Object.assign(context, {
        strokeStyle: placement[name] ? theme.accent : theme.dim,
        lineWidth: placement[name] ? 1.6 : 1,
      });
      context.stroke(new Path2D(placement[name] ? on : off));
      context.restore();
    });
  }
}

/** @type {(context: Context, x: number, y: number, radius: number) => void} */
function diamond(context, x, y, radius) {
  context.beginPath();
  for (let corner = 0; corner < 4; corner++)
    context.lineTo(x + radius * Math.cos((corner * Math.PI) / 2), y + radius * Math.sin((corner * Math.PI) / 2));
  context.closePath();
  context.fill();
}
