// Brings dropped, pasted and chosen files into ComfyUI's input folder.

import { el } from "./dom.js";
import { add, placementFor } from "./edits.js";

/** @typedef {import("./session.js").Session} Session */

/** The file's name on the server, which differs if another file has its own. @type {(host: Host, file: File) => Promise<string>} */
export async function upload(host, file) {
  const body = new FormData();
  body.append("image", file);
  const response = await host.fetch("/upload/image", { method: "POST", body });
  if (response.status === 413)
    throw new Error(`${file.name} is too large. Start ComfyUI with a higher --max-upload-size.`);
  if (!response.ok) throw new Error(`${file.name} could not be uploaded: ${response.statusText}.`);
  const { name, subfolder } = await response.json();
  return subfolder ? `${subfolder}/${name}` : name;
}

/** @type {(multiple: boolean, use: (files: File[]) => void) => void} */
export function chooseFiles(multiple, use) {
  const input = el("input", {
    type: "file",
    accept: "image/*,video/*,.mkv,.mov,.heic,.heif,.exr,.mts,.m2ts,.mxf",
    multiple,
  });
  input.onchange = () => use([...(input.files ?? [])]);
  input.click();
}

/** @type {(session: Session, files: File[], use: (name: string, info: Info) => void) => Promise<void>} */
async function receive(session, files, use) {
  const problems = [];
  for (const file of files) {
    session.notice = `Uploading ${file.name}…`;
    session.changed();
    try {
      const name = await upload(session.host, file);
      session.media.refresh();
      const info = await session.media.request({ file: name }, session.settings.fps).ready;
      if (info.problem) throw new Error(info.problem);
      session.edit(() => use(name, info));
    } catch (error) {
      problems.push(/** @type {Error} */ (error).message);
    }
  }
  session.notice = problems.join(" ");
  session.changed();
}

/** @type {(session: Session, files: File[], centre?: Point) => Promise<void>} */
export const addFiles = (session, files, centre = [0.5, 0.5]) =>
  receive(session, files, (name, { size }) => add(session, [placementFor(session, name, size, centre)]));

/** @type {(session: Session, placement: Placement) => void} */
export const chooseMatte = (session, placement) =>
  chooseFiles(false, (files) => receive(session, files, (matte) => (placement.matte = matte)));

/** A missing file is replaced wherever it is used. @type {(session: Session, placement: Placement) => void} */
export function relink(session, placement) {
  const missing = placement.file !== null && session.info(placement)?.problem;
  const users = session.layout.placements.filter(
    (other) => other === placement || (missing && other.file === placement.file),
  );
  chooseFiles(false, (files) =>
    receive(session, files, (file) => users.forEach((user) => Object.assign(user, { file, socket: null }))),
  );
}
