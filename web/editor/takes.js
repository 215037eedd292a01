// Finished runs: which is shown, whether it is still true to the canvas, and changing part of one.

import { countFrames, make, parse, serialise } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** Stands for all in a canvas that shapes a video. @type {(layout: Layout, sockets: string[]) => string} */
function markOf(layout, sockets) {
  const placements = layout.placements.map((placement) => ({ ...placement, locked: false }));
  const text = serialise({ ...layout, placements, markers: [], take: make("LayoutTake", {}) });
  let hash = 0x811c9dc5;
  for (const letter of text + sockets.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true })))
    hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(16);
}

/** @type {(session: Session, take: Take) => string | null} */
function markOfTake({ settings }, { layout, mark, inputs }) {
  if (layout === null) return mark;
  const own = parse(layout);
  countFrames(own, settings);
  return markOf(own, Object.keys(inputs));
}

/** The tokens of what is connected, as far as they are known. @type {(session: Session) => Record<string, string>} */
export const inputTokens = ({ forecast }) =>
  Object.fromEntries(Object.entries(forecast.inputs).map(([name, { token }]) => [name, token]));

/** @type {(session: Session, take: Take) => boolean} */
export const isOutdated = (session, take) =>
  markOfTake(session, take) !== markOf(session.layout, session.connected) ||
  Object.entries(inputTokens(session)).some(([name, token]) => (take.inputs[name] ?? token) !== token);

/** What the server says of this editor's runs. One that has just ended shows its take. @type {(session: Session, runs: Runs) => void} */
export function showRuns(session, { takes, running, ending }) {
  const [isFirst, isNew] = [session.lastJob === undefined, ending && ending.job !== session.lastJob];
  const videos = (/** @type {Take[]} */ each) => String(each.map(({ video }) => video));
  if (videos(takes) !== videos(session.takes)) session.media.refresh();
  Object.assign(session, { takes, running, lastJob: ending?.job ?? "" });
  if (ending && isNew) {
    Object.assign(session, { failure: running ? "" : ending.failure, notice: isFirst ? "" : ending.notice });
    Object.assign(session.lastRun, ending.inputs);
    if (ending.take && !isFirst) Object.assign(session.view, { take: ending.take, result: !session.isBusy });
    session.media.refresh();
  }
  session.changed();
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
