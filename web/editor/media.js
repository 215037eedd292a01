// Pictures and sound from the server, which decodes them with the same readers that render them.

const MOST_BYTES = 300e6;
const MOST_LOADING = 3;
const RETRY = 2000; // ms, after the server could not be reached

/** @type {(source: Source) => string} */
const nameOf = (source) => ("file" in source ? source.file : source.token);

export class Media {
  /** @type {Map<string, { info?: Info, ready?: Promise<Info | undefined> }>} */
  #infos = new Map();
  /** The last good answer at any rate, by source, and by its file or token with any matte. @type {Map<string, Info>} */
  #latest = new Map();
  /** The one used longest ago is first. @type {Map<string, ImageBitmap | Float32Array | "loading" | "failed">} */
  #parts = new Map();
  #loading = 0;
  offline = false;

  /** @param {Fetch} fetch @param {() => void} onArrival */
  constructor(fetch, onArrival) {
    this.fetch = fetch;
    this.onArrival = onArrival;
  }

  /** @param {string} route @param {Source} source @param {Record<string, number>} more */
  #get(route, source, more) {
    const query = new URLSearchParams(
      Object.entries({ ...source, ...more }).map(([name, value]) => [name, `${value}`]),
    );
    return this.fetch(`/videocanvas/${route}?${query}`);
  }

  /** A server that does not answer says nothing of a file, so it is asked again. @param {Source} source @param {number} fps */
  request(source, fps) {
    const id = JSON.stringify([fps, source]);
    const entry = this.#infos.get(id) ?? {};
    this.#infos.set(id, entry);
    entry.ready ??= this.#get("info", source, { fps })
      .then(async (response) => {
        [entry.info, this.offline] = [await response.json(), false];
        if (entry.info && !entry.info.problem)
          this.#latest.set(JSON.stringify(source), entry.info).set(nameOf(source), entry.info);
        return entry.info;
      })
      .catch(() => {
        this.offline = true;
        setTimeout(() => (delete entry.ready, this.onArrival()), RETRY);
        return undefined;
      })
      .finally(this.onArrival);
    return entry;
  }

  /**
   * Of a source that can be read. Edits go on while it is measured at a new rate or with a new matte, so until then
   * this is worked out from an earlier answer.
   * @param {Source} source @param {number} fps @returns {Info | undefined}
   */
  info(source, fps) {
    const { info } = this.request(source, fps);
    if (info) return info.problem ? undefined : info;
    const known = this.#latest.get(JSON.stringify(source)) ?? this.#latest.get(nameOf(source));
    if (!known) return undefined;
    const seconds = known.fps ? known.ownLength / known.fps : !known.sheet && known.sound?.seconds;
    return seconds ? { ...known, length: Math.max(1, Math.ceil(seconds * fps - 1e-6)) } : known;
  }

  /** Ask about every source again, as files may have been replaced. Known answers stand until the new ones come. */
  refresh() {
    for (const entry of this.#infos.values()) delete entry.ready;
    this.onArrival();
  }

  /** That it could not be read: a token is unknown to a server that has restarted, until it is made again. @param {Source} source */
  forget(source) {
    for (const [id, entry] of this.#infos)
      if (entry.info?.problem && id.includes(JSON.stringify(source))) delete entry.ready;
  }

  /** @param {Source} source @param {number} fps @param {number} frame @returns {Picture | "loading" | "failed"} */
  picture(source, fps, frame) {
    const { info } = this.request(source, fps);
    if (!info?.sheet) return info ? "failed" : "loading";
    const index = Math.max(0, Math.min(frame, info.length - 1));
    const start = index - (index % info.sheet);
    const sheet = (/** @type {number} */ at) =>
      this.#part(`sheet ${info.key} ${fps} ${at}`, async () =>
        createImageBitmap(await (await this.#get("sheet", source, { fps, start: at })).blob()),
      );
    const image = sheet(start);
    if (typeof image === "string") return image;
    if (index > start && start + info.sheet < info.length) sheet(start + info.sheet);
    const height = image.height / info.sheet;
    return { image, height, top: (index - start) * height };
  }

  /** The samples of the piece from `start` seconds, or else the peaks of it all. @param {Source} source @param {Info} info @param {number} [start] */
  sound(source, info, start) {
    const found = this.#part(`sound ${info.key} ${start}`, async () => {
      const response = await this.#get("sound", source, start === undefined ? {} : { start });
      if (!response.headers.get("content-type")?.includes("octet")) throw new Error("no sound");
      return new Float32Array(await response.arrayBuffer());
    });
    return typeof found === "string" ? undefined : found;
  }

  /**
   * @template {ImageBitmap | Float32Array} Part
   * @param {string} id @param {() => Promise<Part>} load @returns {Part | "loading" | "failed"}
   */
  #part(id, load) {
    const known = this.#parts.get(id);
    if (known) {
      this.#parts.delete(id);
      this.#parts.set(id, known);
    } else if (this.#loading < MOST_LOADING) {
      this.#loading += 1;
      this.#parts.set(id, "loading");
      load()
        .then((part) => (this.#parts.set(id, part), this.#makeRoom()))
        .catch(() => {
          this.#parts.set(id, "failed");
          setTimeout(() => (this.#parts.delete(id), this.onArrival()), RETRY);
        })
        .finally(() => ((this.#loading -= 1), this.onArrival()));
    }
    return /** @type {any} */ (known ?? "loading");
  }

  #makeRoom() {
    const bytes = (/** @type {any} */ part) => part.byteLength ?? (part.width ? 4 * part.width * part.height : 0);
    let used = [...this.#parts.values()].reduce((sum, part) => sum + bytes(part), 0);
    for (const [id, part] of this.#parts) {
      if (used <= MOST_BYTES || this.#parts.size <= 64) break;
      used -= bytes(part);
      this.#parts.delete(id);
    }
  }
}
