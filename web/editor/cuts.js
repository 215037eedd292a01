// The cuts in a clip: those that the server has found, with the artist's corrections.

import { nameOf } from "./scene.js";

/** @typedef {import("./session.js").Session} Session */

/** As frames of its source. @type {(session: Session, placement: Placement) => number[]} */
function foundIn({ foundCuts, layout }, placement) {
  const [index, name] = [layout.placements.indexOf(placement), nameOf(placement)];
  const own = placement.find_cuts ? foundCuts.filter((cut) => cut.index === index && cut.name === name) : [];
  return own.map(({ frame }) => frame);
}

/** Whether it is a clip that may have any. @type {(session: Session, placement: Placement) => boolean} */
export const canCut = (session, placement) =>
  session.role(placement) === "picture" && !placement.erases && !session.isStill(placement);

/** The frames of the canvas on which it starts a new shot. @type {(session: Session, placement: Placement) => number[]} */
export function cutsOf(session, placement) {
  const [start, stop] = session.span(placement);
  const own = [...foundIn(session, placement).filter((t) => !placement.not_cuts.includes(t)), ...placement.cuts];
  return own.map((t) => t + start - placement.trim).filter((t) => t >= start && t < stop);
}

/** The selected clip, if the playhead is on it. @type {(session: Session) => Placement | undefined} */
export function clipInHand(session) {
  const { lone, hand } = session;
  return lone && !lone.locked && canCut(session, lone) && hand.frame > 0 && session.shows(lone) ? lone : undefined;
}

/** @type {(session: Session) => boolean} */
export function isOnCut(session) {
  const clip = clipInHand(session);
  return Boolean(clip && cutsOf(session, clip).includes(session.hand.frame));
}

/** At the playhead. @type {(session: Session) => void} */
export function toggleCut(session) {
  const clip = clipInHand(session);
  if (!clip) return;
  const [frame, isWanted] = [session.offset(clip), !isOnCut(session)];
  /** @type {(frames: number[], has: boolean) => number[]} */
  const listed = (frames, has) => [...frames.filter((t) => t !== frame), ...(has ? [frame] : [])].sort((a, b) => a - b);
  const isFound = foundIn(session, clip).includes(frame);
  Object.assign(clip, {
    cuts: listed(clip.cuts, isWanted && !isFound),
    not_cuts: listed(clip.not_cuts, !isWanted && isFound),
  });
}
