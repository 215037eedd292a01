// Numbered frames, uploaded as one clip.

import { upload } from "./uploads.js";

const NUMBERED = /^([^#%]*?)(\d+)([^\d#%]*\.(?:png|jpe?g|exr|tiff?|dpx|webp|bmp|tga|hei[cf]|avif|jp2))$/i;

/**
 * Gives the pattern that names them. They get a folder of their own, so that no earlier export is mixed in.
 * @type {(fetch: Fetch, files: File[], onEach: (file: File) => void) => Promise<string>}
 */
export async function uploadSequence(fetch, files, onEach) {
  const parts = files.map(({ name }) => NUMBERED.exec(name));
  const [, stem, digits, ending] = parts[0] ?? [];
  const stray = files.find((_, index) => !parts[index] || parts[index][1] !== stem || parts[index][3] !== ending);
  if (stray)
    throw new Error(
      `${stray.name} does not make one clip with the other files. Choose one file, or numbered frames such as ` +
        "shot_0001.png and shot_0002.png.",
    );
  const folder = `frames_${Date.now().toString(36)}`;
  for (const file of files) {
    onEach(file);
    await upload(fetch, file, folder);
  }
  const width = parts.reduce((least, part) => Math.min(least, part?.[2].length ?? least), String(digits).length);
  return `${folder}/${stem}${"#".repeat(width)}${ending}`;
}
