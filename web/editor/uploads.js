// Brings dropped, pasted and chosen files into ComfyUI's input folder.

import { setLength } from "./canvas_edits.js";
import { el } from "./dom.js";
import { add, placementFor, replaceFile, setRole } from "./edits.js";
import { limited } from "./layout.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {{ file: string, info: Info }} Upload */

/** The file's name on the server, which differs if another file has its own. @type {(fetch: Fetch, file: File, folder?: string) => Promise<string>} */
export async function upload(fetch, file, folder = "") {
  const body = new FormData();
  body.append("image", file);
  if (folder) body.append("subfolder", folder);
  /** @type {(reason: string) => never} */
  const fail = (reason) => {
    throw new Error(`${file.name} could not be uploaded. ${reason}`);
  };
  const response = await fetch("/upload/image", { method: "POST", body }).catch(() =>
    fail("Check that ComfyUI is running and that the file can be read, then add it again."),
  );
  if (response.status === 413)
    throw new Error(`${file.name} is too large. Start ComfyUI with a higher --max-upload-size.`);
  const refusal = `The server answered with status ${response.status}. See ComfyUI's log, then add it again.`;
  const { name, subfolder } = response.ok ? await response.json().catch(() => fail(refusal)) : fail(refusal);
  return subfolder ? `${subfolder}/${name}` : name;
}

/** @type {(multiple: boolean, use: (files: File[]) => void) => void} */
export function chooseFiles(multiple, use) {
  const accept = "image/*,video/*,audio/*,.mkv,.mov,.heic,.heif,.exr,.mts,.m2ts,.mxf";
  const input = el("input", { type: "file", accept, multiple });
  input.onchange = () => use([...(input.files ?? [])]);
  input.click();
}

/** One undo step for them all. The session outlives its node, so they arrive whatever is open by then. @type {(session: Session, files: File[], use: (uploads: Upload[]) => void) => Promise<void>} */
async function receive(session, files, use) {
  const [problems, uploads] = [/** @type {string[]} */ ([]), /** @type {Upload[]} */ ([])];
  for (const chosen of files) {
    session.notice = `Uploading ${chosen.name}…`;
    session.changed();
    try {
      const file = await upload(session.media.fetch, chosen);
      session.media.refresh();
      const info = await session.media.request({ file }, session.settings.fps).ready;
      if (!info) throw new Error(`${chosen.name} was uploaded, but the server gave no word on it. Add it again.`);
      if (info.problem) throw new Error(info.problem.includes(file) ? info.problem : `${chosen.name}: ${info.problem}`);
      uploads.push({ file, info });
    } catch (error) {
      problems.push(/** @type {Error} */ (error).message);
    }
  }
  await session.idle();
  session.notice = "";
  session.view.result = false;
  session.edit(() => uploads.length && use(uploads));
  session.notice = [...problems, session.notice].join(" ").trim();
}

/** At the playhead. Clips go end to end, as do sounds, and the canvas grows to hold several. @type {(session: Session, files: File[], centre?: Point, role?: Role) => Promise<void>} */
export function addFiles(session, files, centre, role) {
  const frame = Math.min(session.hand.frame, session.settings.length - 1);
  return receive(session, files, (uploads) => {
    const ends = { clip: frame, sound: frame };
    const starts = uploads.map(({ info }) =>
      info.sheet === 1 || role ? frame : (ends[info.sheet ? "clip" : "sound"] += info.length) - info.length,
    );
    const end = Math.max(ends.clip, ...starts.map((start) => start + 1));
    if (Math.max(...starts) > frame && end > session.settings.length && !session.isChained)
      setLength(session, limited("Layout", "length", end));
    add(
      session,
      uploads.map(({ file, info }, index) => placementFor(session, file, info, starts[index], centre ?? [0.5, 0.5])),
    );
    for (const placement of role ? session.selection : []) setRole(session, placement, role ?? "picture");
  });
}

/** For the selected placement, wherever it is in the layout when the file arrives. @type {(session: Session, use: (placement: Placement, upload: Upload) => void) => void} */
function chooseFor(session, use) {
  const [[index], { file, socket } = {}] = [session.hand.selected, session.lone];
  const isIt = (/** @type {Placement | undefined} */ other) => other?.file === file && other?.socket === socket;
  chooseFiles(false, (files) =>
    receive(session, files, ([arrived]) => {
      const { placements } = session.layout;
      const placement = isIt(placements[index]) ? placements[index] : placements.find(isIt);
      if (placement) use(placement, arrived);
      else session.notice = `${arrived.file} is in the input folder, but its placement is gone.`;
    }),
  );
}

/** @type {(session: Session) => void} */
export const chooseMatte = (session) => chooseFor(session, (placement, { file }) => (placement.matte = file));

/** @type {(session: Session) => void} */
export const chooseReplacement = (session) =>
  session.lone && session.faultyPart(session.lone) === "file"
    ? relink(session)
    : chooseFor(session, (placement, { file, info }) => replaceFile(session, placement, file, info));

/** Whichever of its file and its matte cannot be read is replaced, on every placement that fails with it. @type {(session: Session) => void} */
export function relink(session) {
  const { lone, layout } = session;
  const part = lone && session.faultyPart(lone);
  if (!part) return;
  const pair = (/** @type {Placement} */ { file, socket, matte }) => JSON.stringify([file, socket, matte]);
  const failing = layout.placements.filter((placement) => session.faultyPart(placement)).map(pair);
  chooseFor(session, (_, { file, info }) => {
    for (const user of session.layout.placements.filter((placement) => failing.includes(pair(placement)))) {
      if (user.matte === lone[part]) user.matte = file;
      if (part === "file" && user.file === lone.file) replaceFile(session, user, file, info);
    }
  });
}
