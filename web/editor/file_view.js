// One file of any kind, as the render will read it: a picture, or a clip or sound that a click plays.

import { drawPicture } from "./composite.js";
import { clear, el, themeOf } from "./dom.js";
import { text } from "./fields.js";
import { onto, WHOLE } from "./geometry.js";
import { Player } from "./player.js";
import { Session } from "./session.js";

export class FileView {
  canvas = el("canvas");

  /** @param {Fetch} fetch */
  constructor(fetch) {
    const session = (this.session = new Session(fetch));
    this.player = new Player(session);
    const problem = text("p", () => this.#placement && session.fileProblem(this.#placement), "vc-warn");
    const caption = text("p", () => session.notice || this.#caption);
    this.parts = [el("div", {}, this.canvas, problem.element), caption.element];
    session.listeners.push(problem.refresh, caption.refresh, () => this.#draw());
    this.canvas.onclick = () => {
      if (this.player.isPlaying) this.player.stop();
      else if (this.#info && this.#info.sheet !== 1) this.player.play();
      session.changed();
    };
    new ResizeObserver(() => session.changed()).observe(this.canvas);
  }

  /** @returns {Placement | undefined} */
  get #placement() {
    return this.session.layout.placements[0];
  }

  get #info() {
    return this.#placement && this.session.info(this.#placement);
  }

  get #caption() {
    const info = this.#info;
    if (!info) return "";
    const size = info.size.join(" × ");
    if (info.sheet === 1) return size;
    const rate = info.fps ? ` at ${Number(info.fps.toFixed(3))} fps` : "";
    const facts = info.sheet
      ? `${size}, ${info.ownLength} frames${rate}`
      : `${info.sound?.seconds.toFixed(1)} s of sound`;
    return `${facts}. Click to ${this.player.isPlaying ? "stop" : "play"}.`;
  }

  /** @param {string | undefined} file */
  show(file) {
    if (file === this.#placement?.file) return;
    this.player.stop();
    this.session.hand.frame = 0;
    this.session.open(JSON.stringify(file ? { version: 2, like: file, placements: [{ file }] } : { version: 1 }));
  }

  /** In place of the caption. @param {string} notice */
  say(notice) {
    Object.assign(this.session, { notice }).changed();
  }

  #draw() {
    const { session, canvas } = this;
    const [placement, info, { clientWidth: width, clientHeight: height }] = [this.#placement, this.#info, canvas];
    if (!width) return this.player.stop();
    const [context, theme] = [clear(canvas), themeOf(canvas)];
    if (!placement || !info) return;
    const picture = info.sheet ? session.picture(placement, session.hand.frame) : undefined;
    if (picture) {
      const [across, down] = info.size.map((side) => side * Math.min(width / info.size[0], height / info.size[1]));
      drawPicture(context, picture, WHOLE, onto([(width - across) / 2, (height - down) / 2, across, down]));
    } else {
      const peaks = session.media.sound({ file: placement.file ?? "" }, info) ?? [];
      const tallest = new Float32Array(Math.ceil(width / 2));
      peaks.forEach((peak, index) => {
        const bar = Math.floor((index / peaks.length) * tallest.length);
        tallest[bar] = Math.max(tallest[bar], Math.min(1, peak));
      });
      context.fillStyle = theme.ink;
      tallest.forEach((peak, bar) => context.fillRect(2 * bar, ((1 - peak) * height) / 2, 1.4, peak * height));
    }
    if (session.hand.frame)
      Object.assign(context, { fillStyle: theme.accent }).fillRect(
        0,
        height - 3,
        (width * session.hand.frame) / info.length,
        3,
      );
  }
}
