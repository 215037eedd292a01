// One editor's state. The layout text is the only part that is saved; the rest is how it is being looked at.

import { boxAt, clamp } from "./geometry.js";
import { neededVersion, parse, serialise } from "./layout.js";
import { Media } from "./media.js";
import { MODELS } from "./models.js";

const BLANK = '{"version": 1}';

export class Session {
  text = BLANK;
  layout = parse(BLANK);
  /** Why the text cannot be shown. While this is set, nothing may rewrite the text. */
  problem = "";
  notice = "";
  view = {
    frame: 0,
    /** @type {number[]} */
    selected: [],
    prompt: -1,
    model: Object.keys(MODELS)[0],
    zoom: 1,
    snap: true,
    onion: true,
    grid: false,
    crop: false,
    seconds: false,
    full: false,
    json: false,
    showResult: false,
    /** @type {string | undefined} */
    result: undefined,
    /** @type {LastRun | undefined} */
    lastRun: undefined,
  };
  /** The sockets that have a link. @type {string[]} */
  connected = [];
  /** @type {(() => void)[]} */
  listeners = [];
  #scheduled = false;

  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    this.media = new Media(host, () => this.changed());
  }

  /** @param {string} text */
  load(text) {
    this.text = text;
    try {
      this.layout = parse(text);
      this.problem = "";
    } catch (error) {
      this.layout = parse(BLANK);
      this.problem = /** @type {Error} */ (error).message;
    }
    this.changed();
  }

  /** Save what has been done to `layout`, as one undo step. */
  commit() {
    this.layout.version = neededVersion(this.layout);
    const text = serialise(this.layout);
    if (!this.problem && text !== serialise(parse(this.text))) {
      this.host.undoable(() => (this.text = text));
      this.view.showResult = false;
    }
    this.changed();
  }

  /** @param {() => void} change */
  edit(change) {
    change();
    this.commit();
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
    this.view.frame = clamp(this.view.frame, 0, this.settings.length - 1);
    for (const listener of this.listeners) listener();
  }

  /** The upstream canvas, as of the last run. */
  get base() {
    return (this.connected.includes("canvas") && this.view.lastRun?.base) || undefined;
  }

  /** @returns {Settings} */
  get settings() {
    return this.base ?? this.layout;
  }

  get aspect() {
    return this.settings.width / this.settings.height;
  }

  get selection() {
    return this.view.selected.flatMap((index) => this.layout.placements[index] ?? []);
  }

  /** @param {Placement[]} placements */
  select(placements) {
    this.view.selected = placements.map((placement) => this.layout.placements.indexOf(placement));
    this.view.prompt = -1;
    this.changed();
  }

  /** A click: with Shift or Ctrl it adds or removes. @param {Placement} placement @param {PointerEvent} event */
  pick(placement, event) {
    const others = this.selection.filter((other) => other !== placement);
    const had = others.length < this.selection.length;
    if (event.shiftKey || event.ctrlKey || event.metaKey) this.select(had ? others : [...others, placement]);
    else if (!had) this.select([placement]);
  }

  /** @param {number} frame */
  seek(frame) {
    this.view.frame = clamp(frame, 0, this.settings.length - 1);
    this.changed();
  }

  /** @param {number} frame */
  resolve(frame) {
    return frame < 0 ? frame + this.settings.length : frame;
  }

  /** @param {Placement} placement @returns {Source | undefined} */
  source({ file, socket, matte, matte_marks }) {
    const token = socket && this.connected.includes(socket) && this.view.lastRun?.sockets[socket];
    const cut = matte === null ? {} : { matte, matte_marks };
    return file !== null ? { file, ...cut } : token ? { token, ...cut } : undefined;
  }

  /** @param {Placement} placement */
  info(placement) {
    const source = this.source(placement);
    return source && this.media.info(source, this.settings.fps);
  }

  /** @param {Placement} placement @param {number} frame */
  picture(placement, frame) {
    const source = this.source(placement);
    const offset = frame - this.resolve(placement.frame) + placement.trim;
    return source && this.media.picture(source, this.settings.fps, offset);
  }

  /** Why a placement cannot be rendered as it stands, if it cannot. @param {Placement} placement */
  trouble(placement) {
    if (placement.socket && !this.connected.includes(placement.socket)) return `${placement.socket} is not connected.`;
    if (this.path(placement).some(({ frame }) => frame < 0 || frame >= this.settings.length))
      return "It lies past the canvas's end.";
    return placement.file === null ? undefined : this.info(placement)?.problem;
  }

  /** The placement's own box, then its keys, with frames counted from 0. @param {Placement} placement */
  path(placement) {
    return [placement, ...placement.keys].map((key) =>
      key.frame < 0 ? { ...key, frame: this.resolve(key.frame) } : key,
    );
  }

  /** @param {Placement} placement */
  box(placement, frame = this.view.frame) {
    return boxAt(this.path(placement), frame);
  }

  /** The first frame, and the one after the last. @param {Placement} placement @returns {Point} */
  span(placement) {
    const start = this.resolve(placement.frame);
    const own = placement.duration ?? (this.info(placement)?.length ?? 1) - placement.trim;
    return [start, Math.max(start + Math.max(own, 1), this.resolve(placement.keys.at(-1)?.frame ?? start) + 1)];
  }

  /** @param {Placement} placement */
  shows(placement, frame = this.view.frame) {
    if (placement.pin === "keys") return this.path(placement).some((key) => key.frame === frame);
    const [start, stop] = this.span(placement);
    return start <= frame && frame < stop;
  }

  /** @param {number} frame */
  time(frame) {
    return this.view.seconds ? `${Number((frame / this.settings.fps).toFixed(2))}s` : String(frame);
  }
}

/** @type {(placement: Placement) => string} */
export const nameOf = ({ file, socket }) => file?.split(/[\\/]/).at(-1) ?? socket ?? "";
