// Finished runs: which is shown, whether it is still true to the canvas, and changing part of one.

import { make, serialise } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */
const MOST_TAKES = 30;

/** Stands for all in the canvas that shapes a video. @type {(session: Session) => string} */
export function markOf(session) {
  const placements = session.layout.placements.map((placement) => ({ ...placement, locked: false }));
  const text = serialise({ ...session.layout, placements, markers: [], take: make("LayoutTake", {}) });
  let hash = 0x811c9dc5;
  for (const letter of text + session.connected) hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(16);
}

/** The tokens of what is connected, as far as they are known. @type {(session: Session) => Record<string, string>} */
export const inputTokens = ({ forecast }) =>
  Object.fromEntries(Object.entries(forecast.inputs).map(([name, { token }]) => [name, token]));

/** @type {(session: Session, take: Take) => boolean} */
export const isOutdated = (session, { mark, inputs }) =>
  mark !== markOf(session) ||
  Object.entries(inputTokens(session)).some(([name, token]) => (inputs[name] ?? token) !== token);

/** A run that was cached gives the same video again. @type {(session: Session, made: Omit<Take, "number">) => void} */
export function addTake(session, made) {
  const known = session.takes.find(({ video }) => video === made.video);
  const take = Object.assign(known ?? { number: (session.takes.at(-1)?.number ?? 0) + 1 }, made);
  if (!known) session.takes = [...session.takes, take].slice(-MOST_TAKES);
  Object.assign(session.view, { take: take.number, result: !session.isBusy });
  session.media.refresh();
  session.home?.save();
}

/** From now on, a run changes the take that is shown, and only where it must. @type {(session: Session) => void} */
export function keepTake({ layout, take }) {
  if (take && String(take.files) !== String(layout.take.files))
    Object.assign(layout.take, { files: take.files, redo: [], attempt: 0 });
}

/** @type {(session: Session, number: number) => void} */
export function showTake(session, number) {
  if (session.layout.take.files.length) {
    session.view.take = number;
    session.edit(() => keepTake(session));
  }
  Object.assign(session.view, { take: number, result: true });
  session.changed();
}

/** With a seed that no earlier take had. @type {(session: Session, range: Frames) => void} */
export function redoRange(session, range) {
  const attempt = Math.max(session.layout.take.attempt, session.takes.at(-1)?.number ?? 0) + 1;
  session.edit(() => {
    keepTake(session);
    Object.assign(session.layout.take, { redo: [{ ...range }], attempt });
  });
  session.home?.run();
}

/** @type {(session: Session, range: Frames) => Frames[]} */
export const locksIn = (session, { first, last }) =>
  session.layout.take.locked.filter((lock) => session.between(lock)[0] <= last && first < session.between(lock)[1]);

/** @type {(session: Session, range: Frames) => void} */
export function toggleLock(session, range) {
  const [{ take }, held] = [session.layout, locksIn(session, range)];
  keepTake(session);
  take.locked = held.length ? take.locked.filter((lock) => !held.includes(lock)) : [...take.locked, { ...range }];
}

/** Of the take that is shown, with any edits since. @type {(session: Session, format: string) => Promise<void> | undefined} */
export function saveMaster(session, format) {
  const take = make("LayoutTake", { files: session.take?.files ?? [], locked: session.layout.take.locked });
  return session.home?.saveMaster(take.files.length ? serialise({ ...session.layout, take }) : session.text, format);
}
