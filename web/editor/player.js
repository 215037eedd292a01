// Plays and scrubs. The sound card's clock moves the playhead, so picture and sound cannot drift apart.

const RATE = 24000;
const SLICE = RATE / 10; // samples mixed at a time
const AHEAD = 0.25; // seconds

/** @typedef {{ source: Source, start: number, stop: number, trim: number, gain: number, fades: Point, faded?: Point }} Cue */

export class Player {
  /** @type {AudioContext | undefined} */
  #context;
  /** @type {Set<AudioBufferSourceNode>} */
  #voices = new Set();
  #request = 0;
  #heard = 0;

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    session.listeners.push(() => {
      const { frame } = session.hand;
      const { fps } = session.settings;
      if (this.isPlaying) return;
      // Mixing also fetches the sound around the playhead, so that it is there when it is wanted.
      const wave = this.#mix(Math.round((frame / fps) * RATE), Math.round(Math.max(0.06, 1 / fps) * RATE));
      if (frame !== this.#heard && !session.isBusy && wave.some(Boolean)) {
        this.#silence();
        this.#sound(
          wave.map((sample, n) => sample * Math.min(1, n / 100, (wave.length - n) / 100)),
          0,
        );
      }
      this.#heard = frame;
    });
  }

  get isPlaying() {
    return this.#request > 0;
  }

  get #audio() {
    return (this.#context ??= new AudioContext({ sampleRate: RATE }));
  }

  stop() {
    cancelAnimationFrame(this.#request);
    [this.#request, this.#heard] = [0, this.session.hand.frame];
    this.#silence();
  }

  play() {
    const [{ session }, audio] = [this, this.#audio];
    let [shown, origin, mixed, wasRunning] = [-1, 0, 0, false];
    const tick = () => {
      const { fps, length } = session.settings;
      // With no sound card, the context never runs.
      const isRunning = audio.state === "running";
      const now = isRunning ? audio.currentTime - audio.outputLatency : performance.now() / 1000;
      if (session.hand.frame !== shown || isRunning !== wasRunning || (now - origin) * fps >= length) {
        shown = session.hand.frame === shown && isRunning === wasRunning ? 0 : session.hand.frame % length;
        this.#silence();
        mixed = Math.round((shown / fps) * RATE);
        [origin, wasRunning] = [now + (isRunning ? audio.outputLatency + 0.03 : 0) - mixed / RATE, isRunning];
      }
      for (; isRunning && mixed / RATE < Math.min(now - origin + AHEAD, length / fps); mixed += SLICE)
        this.#sound(this.#mix(mixed, SLICE), origin + mixed / RATE);
      shown = Math.max(shown, Math.floor((now - origin) * fps));
      if (shown !== session.hand.frame) session.seek(shown);
      this.#request = requestAnimationFrame(tick);
      if (session.isBusy) this.stop();
    };
    audio.resume();
    this.#request = requestAnimationFrame(tick);
  }

  /** Times are in frames. The `fades` run from the two ends of what is `faded`. @returns {Cue[]} */
  get #cues() {
    const { session } = this;
    const whole = session.result ?? (session.base && { token: session.base.token });
    const { length } = session.settings;
    /** @type {Cue[]} */
    const cues = whole ? [{ source: whole, start: 0, stop: length, trim: 0, gain: 1, fades: [0, 0] }] : [];
    for (const placement of session.result ? [] : session.layout.placements) {
      const [source, { trim, gain, fade_in, fade_out }] = [session.source(placement), placement];
      if (!source || !session.info(placement)?.sound || !session.isHeard(placement)) continue;
      const [start, stop] = session.span(placement);
      cues.push({
        source,
        start,
        stop: Math.min(stop, length),
        trim,
        gain: 10 ** (gain / 20),
        fades: [fade_in, fade_out],
        faded: session.fadeSpan(placement),
      });
    }
    return cues;
  }

  /** @param {number} from @param {number} count */
  #mix(from, count) {
    const { media, settings } = this.session;
    const [wave, step] = [new Float32Array(count), RATE / settings.fps];
    for (const { source, start, stop, trim, gain, fades, faded = [start, stop] } of this.#cues) {
      const { info } = media.request(source, settings.fps);
      if (!info?.sound || from >= stop * step || from + count + 2 * RATE <= start * step) continue;
      const [{ piece, seconds }, offset] = [info.sound, Math.round((start - trim) * step)];
      const first = Math.floor(Math.max(0, from - offset) / RATE / piece);
      const pieces = [first, first + 1].map((n) => n * piece < seconds && media.sound(source, info, n * piece));
      for (let n = Math.max(0, Math.ceil(start * step - from)); n < Math.min(count, stop * step - from); n++) {
        const [within, t] = [from + n - offset - first * piece * RATE, (from + n) / step];
        const samples = pieces[Math.floor(within / (piece * RATE))];
        const level =
          Math.min(1, fades[0] ? (t - faded[0]) / fades[0] : 1) * Math.min(1, fades[1] ? (faded[1] - t) / fades[1] : 1);
        if (samples) wave[n] += samples[within % (piece * RATE)] * gain * level;
      }
    }
    return wave;
  }

  /** @param {Float32Array} wave @param {number} when */
  #sound(wave, when) {
    const audio = this.#audio;
    const buffer = new AudioBuffer({ length: wave.length, sampleRate: RATE });
    buffer.getChannelData(0).set(wave);
    const voice = new AudioBufferSourceNode(audio, { buffer });
    voice.onended = () => this.#voices.delete(voice);
    voice.connect(audio.destination);
    voice.start(Math.max(0, Math.round(when * RATE) / RATE));
    this.#voices.add(voice);
  }

  #silence() {
    for (const voice of this.#voices) voice.stop();
    this.#voices.clear();
  }
}
