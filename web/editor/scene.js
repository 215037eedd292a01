// What a layout means, given what the server knows of its sources, and how it is being looked at. Nothing here edits.

import { boxAt, boxMatrix, cameraBox, WHOLE, onto } from "./geometry.js";
import { DEFAULTS, inFrames, parse } from "./layout.js";
import { Media } from "./media.js";

export const BLANK = '{"version": 1}';

export class Scene {
  layout = parse(BLANK);
  /** The sockets that have a link. @type {string[]} */
  connected = [];
  /** @type {Forecast} */
  forecast = { inputs: {} };
  /** @type {Take[]} */
  takes = [];
  /** @type {FoundCut[]} */
  foundCuts = [];
  /** What is in hand. Undo brings it back with the layout. */
  hand = { frame: 0, selected: /** @type {number[]} */ ([]), prompt: -1, shape: -1 };
  view = {
    tool: /** @type {Tool} */ ("select"),
    brush: 0.04,
    zoom: 1,
    range: /** @type {Frames | undefined} */ (undefined),
    take: 0,
    result: false,
    snap: true,
    onion: true,
    grid: false,
    seconds: false,
    full: false,
    json: false,
    embeds: true,
  };
  /** @type {(() => void)[]} */
  listeners = [];
  #scheduled = false;

  /** @param {Fetch} fetch */
  constructor(fetch) {
    this.media = new Media(fetch, () => this.changed());
  }

  changed() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.redraw();
    });
  }

  redraw() {
    for (const listener of this.listeners) listener();
  }

  get isChained() {
    return this.connected.includes("canvas");
  }

  /** The connected canvas, once it is known. */
  get base() {
    return this.isChained ? this.forecast.inputs.canvas : undefined;
  }

  /** @returns {Settings} */
  get settings() {
    if (this.base) return this.base;
    const { layout } = this;
    const like = (/** @type {number} */ rate) =>
      layout.like === null ? undefined : this.media.info({ file: layout.like }, rate);
    const fps = layout.fps ?? like(DEFAULTS.fps)?.fps ?? DEFAULTS.fps;
    const info = like(fps);
    const [width, height] = info?.sheet ? info.size : [DEFAULTS.width, DEFAULTS.height];
    const length = inFrames(layout.length ?? (info && info.sheet !== 1 ? info.length : DEFAULTS.length), fps);
    return { width: layout.width ?? width, height: layout.height ?? height, length, fps, loop: Boolean(layout.loop) };
  }

  get aspect() {
    const { width, height } = this.settings;
    return width / height;
  }

  /** The frames that the timeline shows: past the canvas's end, if something starts there. */
  get extent() {
    const { placements, prompts, camera } = this.layout;
    const starts = [...placements.flatMap((p) => [p, ...p.keys]), ...camera].map(({ frame }) => frame);
    return [...starts, ...prompts.map(({ last }) => last)].reduce(
      (most, t) => Math.max(most, t + 1),
      this.settings.length,
    );
  }

  get selection() {
    return this.hand.selected.flatMap((index) => this.layout.placements[index] ?? []);
  }

  /** Those of the selection that may be changed. */
  get editable() {
    return this.selection.filter(({ locked }) => !locked);
  }

  /** @returns {Placement | undefined} */
  get lone() {
    return this.hand.selected.length === 1 ? this.selection[0] : undefined;
  }

  /** @returns {PromptRange | undefined} */
  get prompt() {
    return this.layout.prompts[this.hand.prompt];
  }

  /** @returns {Shape | undefined} */
  get shape() {
    return this.isPainting ? this.lone?.paint.shapes[this.hand.shape] : undefined;
  }

  get isPainting() {
    return ["brush", "lasso", "rectangle", "shape"].includes(this.view.tool);
  }

  get isKeeping() {
    return this.layout.take.files.length > 0;
  }

  /** The current one. While Keep is on, the layout names it, and it may be one that this server does not list. */
  get take() {
    const named = String(this.layout.take.files);
    const takes = named ? this.takes.filter(({ files }) => String(files) === named) : this.takes;
    return takes.find(({ number }) => number === this.view.take) ?? takes.at(-1);
  }

  /** The video that the stage shows instead of the canvas. @returns {Source | undefined} */
  get result() {
    return this.view.result && this.take?.video ? { file: this.take.video } : undefined;
  }

  /** @param {Placement[]} placements */
  select(placements, prompt = -1) {
    const selected = placements.map((placement) => this.layout.placements.indexOf(placement));
    const shape = String(selected) === String(this.hand.selected) ? this.hand.shape : -1;
    Object.assign(this.hand, { selected, prompt, shape });
    this.changed();
  }

  /** A click: with Shift or Ctrl it adds or removes. @param {Placement} placement @param {MouseEvent} event */
  pick(placement, event) {
    const others = this.selection.filter((other) => other !== placement);
    const had = others.length < this.selection.length;
    if (event.shiftKey || event.ctrlKey || event.metaKey) this.select(had ? others : [...others, placement]);
    else if (!had) this.select([placement]);
  }

  /** @param {number} frame */
  seek(frame) {
    this.hand.frame = Math.max(0, Math.min(frame, this.extent - 1));
    this.changed();
  }

  /** @param {number} frame */
  resolve(frame) {
    return frame < 0 ? frame + this.settings.length : frame;
  }

  /** The first frame, and the one after the last. @param {Frames} frames @returns {Point} */
  between({ first, last }) {
    return [this.resolve(first), this.resolve(last) + 1];
  }

  /** As in the report and the errors. @param {number} index */
  number(index) {
    return this.isChained && !this.base ? "?" : String(index + 1 + (this.base?.count ?? 0));
  }

  /** @param {Placement} placement @returns {Source | undefined} */
  source({ file, socket, matte, matte_marks }) {
    const token = socket && this.connected.includes(socket) && this.forecast.inputs[socket]?.token;
    const cut = matte === null ? {} : { matte, matte_marks };
    return file !== null ? { file, ...cut } : token ? { token, ...cut } : undefined;
  }

  /** @param {Placement} placement */
  #answer(placement) {
    const source = this.source(placement);
    return source && this.media.request(source, this.settings.fps).info;
  }

  /** @param {Placement} placement */
  info(placement) {
    const source = this.source(placement);
    return source && this.media.info(source, this.settings.fps);
  }

  /** @param {Placement} placement @returns {Role} */
  role(placement) {
    return placement.role ?? (this.info(placement)?.sheet === 0 ? "sound" : "picture");
  }

  /** Whether it has a box on the stage. @param {Placement} placement */
  isPlaced(placement) {
    return !["sound", "reference"].includes(this.role(placement));
  }

  /** Whether its source is one picture, as far as is known. @param {Placement} placement */
  isStill(placement) {
    return (this.info(placement)?.sheet ?? 1) === 1;
  }

  /** Whether it is one frame, and no part of a longer placement. @param {Placement} placement */
  isLone(placement) {
    const [start, stop] = this.span(placement);
    return stop - start === 1 && !placement.split_before && !placement.split_after;
  }

  /** Whether it is a keyframe that lasts only for the sake of the camera. @param {Placement} placement */
  isHeld(placement) {
    return placement.held && this.layout.camera.length > 0;
  }

  /** @param {Placement} placement */
  isHeard(placement) {
    const plays = placement.sound === "play" && placement.strength > 0 && !placement.hidden && !placement.erases;
    const role = this.role(placement);
    return plays && (role === "sound" || (!this.isLone(placement) && !["reference", "control"].includes(role)));
  }

  /** The frame of its source, at the canvas's rate. @param {Placement} placement */
  offset(placement, frame = this.hand.frame) {
    return Math.max(0, frame - this.resolve(placement.frame) + placement.trim);
  }

  /** @param {Placement} placement @param {number} frame */
  picture(placement, frame) {
    const source = this.source(placement);
    return source ? this.media.picture(source, this.settings.fps, this.offset(placement, frame)) : "failed";
  }

  /** What is known of its own source, whatever has become of its matte. @param {Placement} placement */
  bareAnswer(placement) {
    return this.#answer({ ...placement, matte: null });
  }

  /** Which of its two files is at fault, if any. @param {Placement} placement @returns {"file" | "matte" | undefined} */
  faultyPart(placement) {
    const bare = this.#answer(placement)?.problem && this.bareAnswer(placement);
    return !bare ? undefined : !bare.problem ? "matte" : placement.file === null ? undefined : "file";
  }

  /** Why its file or its matte cannot be read. @param {Placement} placement */
  fileProblem(placement) {
    return this.faultyPart(placement) && this.#answer(placement)?.problem;
  }

  /** Why it cannot be rendered as it stands. @param {Placement} placement */
  trouble(placement) {
    if (placement.socket && !this.connected.includes(placement.socket)) return `${placement.socket} is not connected.`;
    const outside = this.path(placement).findIndex(({ frame }) => frame < 0 || frame >= this.settings.length);
    if (outside >= 0 && (this.base || !this.isChained))
      return `${outside ? "A key lies" : "It starts"} past the canvas's end.`;
    return this.fileProblem(placement);
  }

  /** With frames counted from 0. @template {{ frame: number }} Key @param {Key[]} keys */
  resolved(keys) {
    return keys.map((key) => (key.frame < 0 ? { ...key, frame: this.resolve(key.frame) } : key));
  }

  /** The placement's own box, then its keys. @param {Placement} placement */
  path(placement) {
    return this.resolved([placement, ...placement.keys]);
  }

  /** @param {Placement} placement */
  box(placement, frame = this.hand.frame) {
    return boxAt(this.path(placement), frame);
  }

  /** Where the canvas lies in the camera's picture. @returns {Box} */
  cameraBox(frame = this.hand.frame) {
    const keys = this.resolved(this.layout.camera).map(cameraBox);
    return keys.length ? boxAt(keys, frame) : { x: 0, y: 0, width: 1, height: 1, rotation: 0 };
  }

  cameraMatrix(frame = this.hand.frame) {
    return this.layout.camera.length ? boxMatrix(this.cameraBox(frame), this.aspect) : onto(WHOLE);
  }

  /** The first frame, and the one after the last. @param {Placement} placement @returns {Point} */
  span(placement) {
    const [start, info, role] = [this.resolve(placement.frame), this.info(placement), this.role(placement)];
    const holds = role === "reference" || (role !== "picture" && info?.sheet === 1);
    const [rest, whole] = [this.settings.length - start, (info?.length ?? 1) - placement.trim];
    const own = this.isHeld(placement) ? (placement.held_for ?? rest) : (placement.duration ?? (holds ? rest : whole));
    return [start, Math.max(start + Math.max(own, 1), this.resolve(placement.keys.at(-1)?.frame ?? start) + 1)];
  }

  /** Where its fade in starts, and its fade out ends. @param {Placement} placement @returns {Point} */
  fadeSpan(placement) {
    const [start, stop] = this.span(placement);
    return [start - placement.split_before, Math.min(stop + placement.split_after, this.settings.length)];
  }

  /** Whether it is on the stage. @param {Placement} placement */
  shows(placement, frame = this.hand.frame) {
    if (placement.hidden || this.resolve(placement.frame) > frame || !this.isPlaced(placement)) return false;
    if (placement.pin === "keys") return this.path(placement).some((key) => key.frame === frame);
    return frame < this.span(placement)[1];
  }

  /** @param {number} frame */
  time(frame) {
    return this.view.seconds ? `${Number((frame / this.settings.fps).toFixed(2))}s` : String(frame);
  }
}

/** @type {(placement: Placement) => string} */
export const nameOf = ({ file, socket }) => file?.split(/[\\/]/).at(-1) ?? socket ?? "";
