// Reordering, shortening and deleting the shot at the playhead. All that lies in a shot goes with it.

import { setLength } from "./canvas_edits.js";
import { counted } from "./key_edits.js";
import { make } from "./layout.js";
import { endAt, moveBy } from "./time_edits.js";

/** @typedef {import("./session.js").Session} Session */

/** The frames between the prompts' cuts. A connected canvas has its own length. @type {(session: Session) => Point[]} */
export function shotsOf(session) {
  const cuts = session.layout.prompts.filter(({ cut }) => cut).map(({ first }) => session.resolve(first));
  const edges = [...new Set([0, ...cuts, session.settings.length])].sort((a, b) => a - b);
  return session.connected.includes("canvas") ? [] : edges.slice(1).map((stop, index) => [edges[index], stop]);
}

/** @type {(session: Session) => number} */
export const shotIndex = (session) => shotsOf(session).findIndex(([, stop]) => session.hand.frame < stop);

/** Lays these parts of shots end to end. What reaches across a cut, such as a song, stays. @type {(session: Session, parts: Point[]) => number[]} */
function layOut(session, parts) {
  const [{ layout, settings }, shots] = [session, shotsOf(session)];
  const starts = parts.reduce((all, [start, stop]) => [...all, all[all.length - 1] + stop - start], [0]);
  /** @type {(frame: number) => { by: number, stop: number } | undefined} */
  const landing = (frame) => {
    const index = parts.findIndex(([start, stop]) => start <= frame && frame < stop);
    return index < 0 ? undefined : { by: starts[index] - parts[index][0], stop: starts[index + 1] };
  };
  const inside = layout.placements.filter((placement) => {
    const [start, stop] = session.span(placement);
    return shots.some(([first, end]) => first <= start && start < end && Math.min(stop, settings.length) <= end);
  });
  const stops = inside.map((placement) => session.span(placement)[1]);
  for (const each of inside.flatMap((placement) => [placement, ...placement.keys]))
    each.frame = session.resolve(each.frame);
  const wrapIsCut = layout.prompts.some(({ first, cut }) => cut && session.resolve(first) === 0);
  const prompts = layout.prompts.flatMap((prompt) => {
    const [first, stop] = session.between(prompt);
    const to = landing(first);
    return to ? [{ ...prompt, first: first + to.by, last: Math.min(stop + to.by, to.stop) - 1 }] : [];
  });
  layout.markers = layout.markers
    .map((t) => session.resolve(t))
    .filter(landing)
    .map((t) => t + (landing(t)?.by ?? 0));
  layout.placements = layout.placements.filter((each) => !inside.includes(each) || landing(each.frame));
  layout.prompts = [];
  setLength(session, starts[parts.length]);
  inside.forEach((placement, index) => {
    const to = landing(placement.frame);
    if (to) moveBy(session, placement, to.by);
    if (to && !session.isLone(placement)) endAt(session, placement, Math.min(stops[index] + to.by, to.stop));
  });
  starts.slice(0, -1).forEach((first, index) => {
    const [own, cut] = [prompts.find((prompt) => prompt.first === first), index > 0 || wrapIsCut];
    const stop = Math.min(starts[index + 1], ...prompts.map((prompt) => prompt.first).filter((t) => t > first));
    if (own?.cut && !cut && !own.text.trim())
      prompts.splice(prompts.indexOf(own), 1); // it was only a cut
    else if (own) own.cut = cut;
    else if (cut) prompts.push(make("LayoutPrompt", { first, last: stop - 1, cut }));
  });
  layout.prompts = prompts.map((prompt) => ({ ...prompt, last: counted(session, prompt.last) }));
  session.select([]);
  return starts;
}

/** Past the shot before it (-1) or after it (1). @type {(session: Session, step: number) => void} */
export function moveShot(session, step) {
  const [shots, index] = [shotsOf(session), shotIndex(session)];
  const offset = session.hand.frame - shots[index][0];
  shots.splice(index + step, 0, ...shots.splice(index, 1));
  session.seek(layOut(session, shots)[index + step] + offset);
}

/** The playhead becomes its last frame. @type {(session: Session) => void} */
export function endShot(session) {
  const [shots, index] = [shotsOf(session), shotIndex(session)];
  layOut(session, shots.with(index, [shots[index][0], session.hand.frame + 1]));
}

/** @type {(session: Session) => void} */
export function deleteShot(session) {
  const index = shotIndex(session);
  session.seek(layOut(session, shotsOf(session).toSpliced(index, 1))[index]);
}
