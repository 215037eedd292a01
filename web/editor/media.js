// Pictures from the server, which decodes them with the same reader that renders them.

const MOST_PIXELS = 60e6;

export class Media {
  /** @type {Map<string, { info?: Info, ready: Promise<Info> }>} */
  #infos = new Map();
  /** @type {Map<string, ImageBitmap | null>} */
  #sheets = new Map();
  #loading = 0;

  /** @param {Pick<Host, "fetch">} host @param {() => void} onArrival */
  constructor(host, onArrival) {
    this.host = host;
    this.onArrival = onArrival;
  }

  /** @param {Source} source @param {number} fps */
  request(source, fps) {
    const id = JSON.stringify([fps, source]);
    let entry = this.#infos.get(id);
    if (!entry) {
      const ready = this.host
        .fetch(`/videocanvas/info?${new URLSearchParams({ ...source, fps: String(fps) })}`)
        .then((response) => response.json())
        .catch(() => ({ problem: "The server cannot be reached." }));
      /** @type {{ info?: Info, ready: Promise<Info> }} */
      const created = (entry = { ready });
      this.#infos.set(id, created);
      ready.then((info) => {
        created.info = info;
        this.onArrival();
      });
    }
    return entry;
  }

  /** Ask about every source again, as files may have been replaced. Known answers stand until the new ones come. */
  refresh() {
    const old = this.#infos;
    this.#infos = new Map();
    this.previous = old;
  }

  /** @param {Source} source @param {number} fps @returns {Info | undefined} */
  info(source, fps) {
    const id = JSON.stringify([fps, source]);
    return this.request(source, fps).info ?? this.previous?.get(id)?.info;
  }

  /**
   * One frame, or the source's first while that is on its way.
   * @param {Source} source @param {number} fps @param {number} frame @returns {Picture | undefined}
   */
  picture(source, fps, frame) {
    const info = this.info(source, fps);
    if (!info || info.problem) return undefined;
    const index = Math.max(0, Math.min(frame, info.length - 1));
    const start = index - (index % info.sheet);
    const image = this.#sheet(source, info, fps, start);
    if (!image) return start ? this.picture(source, fps, 0) : undefined;
    if (index > start && start + info.sheet < info.length) this.#sheet(source, info, fps, start + info.sheet);
    const height = image.height / info.sheet;
    return { image, height, top: (index - start) * height };
  }

  /** @param {Source} source @param {Info} info @param {number} fps @param {number} start */
  #sheet(source, info, fps, start) {
    const id = `${info.key} ${fps} ${start}`;
    const known = this.#sheets.get(id);
    if (known !== undefined) {
      this.#sheets.delete(id);
      this.#sheets.set(id, known);
    } else if (this.#loading < 3) {
      this.#loading += 1;
      this.#sheets.set(id, null);
      this.host
        .fetch(`/videocanvas/sheet?${new URLSearchParams({ ...source, fps: String(fps), start: String(start) })}`)
        .then(async (response) => this.#keep(id, await createImageBitmap(await response.blob())))
        .catch(() => undefined) // stays blank; the source's info says why
        .finally(() => {
          this.#loading -= 1;
          this.onArrival();
        });
    }
    return known;
  }

  /** @param {string} id @param {ImageBitmap} image */
  #keep(id, image) {
    this.#sheets.set(id, image);
    const area = (/** @type {ImageBitmap | null} */ sheet) => (sheet ? sheet.width * sheet.height : 0);
    let pixels = [...this.#sheets.values()].reduce((sum, sheet) => sum + area(sheet), 0);
    for (const [oldest, sheet] of this.#sheets) {
      if (pixels <= MOST_PIXELS || this.#sheets.size <= 64) break;
      pixels -= area(sheet);
      this.#sheets.delete(oldest);
    }
  }
}
