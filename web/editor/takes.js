// Finished runs. One is current: it is shown, kept and exported. Whether it is still true to the canvas, and changing it.

import { countFrames, lowestVersion, make, parse, serialise } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */

/** All in a canvas that shapes a video. @type {(layout: Layout) => string} */
function shapeOf(layout) {
  const placements = layout.placements.map((placement) => ({ ...placement, locked: false }));
  return serialise({ ...layout, placements, markers: [], take: make("LayoutTake", {}) });
}

/** @type {(sockets: string[]) => string} */
const inOrder = (sockets) => String(sockets.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true })));

/** What version 0.4 noted of a take in place of its layout. @type {(layout: Layout, sockets: string[]) => string} */
function markOf(layout, sockets) {
  const prompts = layout.prompts.map((prompt) => ({ ...prompt, carry_sound: prompt.cut && !prompt.carry_sound }));
  const plain = JSON.parse(shapeOf({ ...layout, prompts }));
  let hash = 0x811c9dc5;
  for (const letter of JSON.stringify({ ...plain, version: lowestVersion(plain).version }) + inOrder(sockets))
    hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(16);
}

/** Whether the layout is the one that a take was made from. @type {(session: Session, take: Take) => boolean} */
export function hasCanvasOf({ layout, settings, connected }, take) {
  if (take.layout === null) return take.mark === markOf(layout, connected);
  const own = parse(take.layout);
  countFrames(own, settings);
  return shapeOf(own) === shapeOf(layout);
}

/** The tokens of what is connected, as far as they are known. @type {(session: Session) => Record<string, string>} */
export const inputTokens = ({ forecast }) =>
  Object.fromEntries(Object.entries(forecast.inputs).map(([name, { token }]) => [name, token]));

/** @type {(session: Session, take: Take) => boolean} */
export const isOutdated = (session, take) =>
  !hasCanvasOf(session, take) ||
  (take.layout !== null && inOrder(Object.keys(take.inputs)) !== inOrder(session.connected)) ||
  Object.entries(inputTokens(session)).some(([name, token]) => (take.inputs[name] ?? token) !== token);

/** Makes a run's take the current one. Its redo is then done. @type {(session: Session, take: Take) => Promise<void>} */
async function follow(session, take) {
  session.view.take = take.number;
  if (session.isKeeping) await session.idle();
  if (!session.isKeeping || session.take === take) return;
  if (!take.files.length) {
    session.notice = `Take ${take.number} was not saved by a Save Take node, so Keep stays where it was.`;
    return session.changed();
  }
  const [before, done] = [String(session.layout.take.files), take.layout && parse(take.layout).take.attempt];
  session.amend((kept) => {
    if (String(kept.files) === before)
      Object.assign(kept, { files: take.files }, kept.attempt === done && { redo: [] });
  });
}

/** @type {(session: Session) => Promise<void>} */
async function dropRedo(session) {
  await session.idle();
  const { attempt } = session.layout.take;
  session.amend((kept) => kept.attempt === attempt && (kept.redo = []));
}

/** What the server says of this editor's runs. One that has just ended shows its take. @type {(session: Session, runs: Runs) => void} */
export function showRuns(session, { takes, running, ending }) {
  const [isFirst, isNew] = [session.lastJob === undefined, ending && ending.job !== session.lastJob];
  const videos = (/** @type {Take[]} */ each) => String(each.map(({ video }) => video));
  if (videos(takes) !== videos(session.takes)) session.media.refresh();
  Object.assign(session, { takes, running, lastJob: ending?.job ?? "" });
  if (ending && isNew) {
    Object.assign(session, { failure: running ? "" : ending.failure, notice: isFirst ? "" : ending.notice });
    Object.assign(session.lastRun, ending.inputs);
    // Or every later run would be refused for it too.
    if (!isFirst && session.failure.includes("nothing to redo")) dropRedo(session).catch(reportError);
    session.media.refresh();
  }
  // A workflow may have been saved before its run ended, or come from the video of that run.
  const made = takes.findLast((take) =>
    isFirst ? take.layout === session.text : isNew && take.number === ending?.take,
  );
  if (made && !isFirst) session.view.result = !session.isBusy;
  if (made) follow(session, made).catch(reportError);
  session.changed();
}

/** A seed that no earlier take had. @type {(session: Session) => number} */
const nextAttempt = ({ layout, takes }) => Math.max(layout.take.attempt, takes.at(-1)?.number ?? 0) + 1;

/** From now on, a run changes the current take, and only where it must. @type {(session: Session) => void} */
function keepTake(session) {
  if (!session.isKeeping) session.layout.take.files = session.take?.files ?? [];
}

/** Locks stay while it is off, and hold again once it is on. @type {(session: Session) => void} */
export function toggleKeep(session) {
  session.view.take = session.take?.number ?? 0;
  if (session.isKeeping) Object.assign(session.layout.take, { files: [], redo: [], attempt: 0 });
  else keepTake(session);
}

/** @type {(session: Session, number: number) => void} */
export function chooseTake(session, number) {
  const take = session.takes.find((each) => each.number === number);
  Object.assign(session.view, { take: number, result: true });
  if (take && session.isKeeping && session.take !== take) {
    const attempt = take.files.length ? nextAttempt(session) : 0;
    session.edit(() => Object.assign(session.layout.take, { files: take.files, redo: [], attempt }));
    if (!take.files.length) session.notice = `Take ${number} was not saved by a Save Take node, so Keep is now off.`;
  }
  session.changed();
}

/** The canvas that the current take was made from, with the locks that fit on it. @type {(session: Session) => void} */
export function restoreCanvas(session) {
  const [text, take] = [session.take?.layout, { ...session.layout.take, redo: [] }];
  if (!text) return;
  session.edit(() => {
    session.rewrite(text);
    const locked = take.locked.filter((lock) => session.between(lock)[1] <= session.settings.length);
    session.rewrite(serialise({ ...parse(text), take: { ...take, locked } }));
  });
}

/** @type {(session: Session, range: Frames) => void} */
export function redoRange(session, range) {
  session.edit(() => {
    keepTake(session);
    Object.assign(session.layout.take, { redo: [{ ...range }], attempt: nextAttempt(session) });
  });
  session.home?.run();
}

/** @type {(session: Session, ranges: Frames[], range: Frames) => Frames[]} */
export const meeting = (session, ranges, { first, last }) =>
  ranges.filter((each) => session.between(each)[0] <= last && first < session.between(each)[1]);

/** @type {(session: Session, range: Frames) => void} */
export function toggleLock(session, range) {
  const { take } = session.layout;
  const held = meeting(session, take.locked, range);
  if (!held.length) keepTake(session);
  take.locked = held.length ? take.locked.filter((lock) => !held.includes(lock)) : [...take.locked, { ...range }];
}
