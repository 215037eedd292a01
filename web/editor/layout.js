// Reads and writes layout JSON by its schema, which Python generates: the defaults and limits have one home.

import { clamp } from "./geometry.js";

const ROOT = await (await fetch(new URL("../layout.schema.json", import.meta.url))).json();
const VERSION = ROOT.properties.version.enum.at(-1);
const MAX_BYTES = 4e6;
const SETTINGS = /** @type {const} */ (["width", "height", "length", "fps"]);
const TIMES = "frame duration held_for trim fade_in fade_out split_before split_after first last length".split(" ");

/** The forms that a field may take. @type {(field: any) => any[]} */
const forms = (field) =>
  field.$ref ? [ROOT.$defs[field.$ref.split("/").at(-1)]] : (field.anyOf?.flatMap(forms) ?? [field]);

/** The rules for one field, such as its minimum and maximum. @type {(kind: string, name: string) => any} */
export const rules = (kind, name) => forms((ROOT.$defs[kind] ?? ROOT).properties[name])[0];

/** @type {(kind: string, name: string, value: number) => number} */
export function limited(kind, name, value) {
  const { minimum, maximum } = rules(kind, name);
  return clamp(Number(value.toFixed(6)), minimum, maximum);
}

/** @type {(place: string, reason: string) => never} */
function fail(place, reason) {
  throw new Error(`The layout has a mistake${place && ` at ${place.replace(/^\./, "")}`}: ${reason}.`);
}

/** A checked copy with every default filled in. @type {(value: any, field: any, place: string) => any} */
function read(value, field, place) {
  const found = Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
  const schema = forms(field).find(({ type }) => (type === "integer" ? Number.isInteger(value) : type === found));
  if (!schema) fail(place, `it should be of type ${forms(field)[0].type}`);
  if (schema.enum && !schema.enum.includes(value)) fail(place, `it should be one of ${schema.enum.join(", ")}`);
  if (schema.pattern && !new RegExp(schema.pattern).test(value)) fail(place, `"${value}" is not allowed here`);
  if (found === "number" && (value < schema.minimum || value > schema.maximum))
    fail(place, `use ${schema.minimum} to ${schema.maximum}`);
  if (found === "array") {
    if (value.length > schema.maxItems) fail(place, `it is past the limit of ${schema.maxItems}`);
    return /** @type {any[]} */ (value).map((item, index) => read(item, schema.items, `${place}[${index}]`));
  }
  if (found !== "object") return value;
  const unknown = Object.keys(value).find((name) => !Object.hasOwn(schema.properties, name));
  if (unknown !== undefined) fail(`${place}.${unknown}`, "unknown key; check its spelling");
  const entries = Object.entries(schema.properties).map(([name, part]) => {
    if (!(name in value) && schema.required?.includes(name)) fail(`${place}.${name}`, "it is missing");
    return [name, read(name in value ? value[name] : part.default, part, `${place}.${name}`)];
  });
  return Object.fromEntries(entries);
}

/** Without its defaults. @type {(value: any, field: any) => any} */
function written(value, field) {
  const [schema] = forms(field);
  if (Array.isArray(value)) return value.map((item) => written(item, schema.items));
  if (value === null || typeof value !== "object") return value;
  const entries = Object.entries(schema.properties).flatMap(([name, part]) => {
    const own = written(value[name], part);
    const isEmpty = own !== null && typeof own === "object" && !Object.keys(own).length;
    return own === undefined || own === part.default || isEmpty ? [] : [[name, own]];
  });
  return Object.fromEntries(entries);
}

/** The version that it needs, and a key that needs it. @type {(plain: any) => { name: string, version: number }} */
export function lowestVersion(plain) {
  const { placements = [], prompts = [], camera = [] } = plain;
  const keys = placements.flatMap((/** @type {any} */ placement) => placement.keys ?? []);
  return [plain, ...placements, ...prompts, ...camera, ...keys]
    .flatMap(Object.keys)
    .map((name) => ({ name, version: ROOT.since[name] ?? 1 }))
    .reduce((newest, each) => (each.version > newest.version ? each : newest), { name: "", version: 1 });
}

/** Throws an explanation for anything that is not a layout of a known version. @type {(text: string) => Layout} */
export function parse(text) {
  if (text.length > MAX_BYTES) throw new Error("The layout is past the limit of 4 MB.");
  let value;
  try {
    value = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    fail("", /** @type {Error} */ (error).message);
  }
  if (value?.version > VERSION)
    throw new Error(`The layout is version ${value.version}, from a newer VideoCanvas. Update the pack.`);
  /** @type {Layout} */
  const layout = read(value, ROOT, "");
  const { name, version } = lowestVersion(written(layout, ROOT));
  if (version > layout.version) fail("", `${name} needs "version": ${version}`);
  layout.placements.forEach(({ file, socket, crop }, index) => {
    if ((file === null) === (socket === null)) fail(`placements[${index}]`, "give either a file or a socket");
    if (Math.max(crop.left + crop.right, crop.top + crop.bottom) > 0.9995)
      fail(`placements[${index}]`, "the crop leaves nothing");
  });
  // Before version 3, every cut carried the sound on.
  for (const prompt of layout.version < 3 ? layout.prompts : []) prompt.carry_sound = prompt.cut;
  for (const name of SETTINGS) if (layout.like !== null && !(name in value)) delete layout[name];
  return layout;
}

/** @type {(time: number | string, fps: number) => number} */
export const inFrames = (time, fps) => (typeof time === "string" ? Math.floor(parseFloat(time) * fps + 0.5) : time);

/** Turns its seconds into frames, as Python does. @type {(part: any, settings: Settings) => void} */
export function countFrames(part, settings) {
  for (const [name, value] of Object.entries(part)) {
    if (value && typeof value === "object") countFrames(value, settings);
    if (name === "markers") part.markers = value.map((/** @type {number} */ time) => inFrames(time, settings.fps));
    if (typeof value !== "string" || !TIMES.includes(name)) continue;
    const frames = inFrames(value, settings.fps);
    part[name] = name === "last" ? frames - 1 : name === "frame" && frames === settings.length ? -1 : frames;
  }
}

/** @type {(layout: Layout) => string} */
export function serialise(layout) {
  const plain = written(layout, ROOT);
  for (const name of layout.like === null ? [] : SETTINGS) plain[name] = layout[name];
  return JSON.stringify({ ...plain, version: VERSION });
}

/** A part of a layout, checked and with its defaults. @type {(kind: string, fields: object) => any} */
export const make = (kind, fields) => read(fields, ROOT.$defs[kind], "");

/** @type {Settings} */
export const DEFAULTS = read({ version: 1 }, ROOT, "");
