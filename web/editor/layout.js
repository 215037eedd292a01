// Reads and writes layout JSON by its schema, which Python generates: the defaults and limits have one home.

const ROOT = await (await fetch(new URL("../layout.schema.json", import.meta.url))).json();
const MAX_BYTES = 4e6;

/** @type {(schema: any) => any} */
const resolved = (schema) => (schema.$ref ? ROOT.$defs[schema.$ref.split("/").at(-1)] : (schema.anyOf?.[0] ?? schema));

/** The rules for one field, such as its minimum and maximum. @type {(kind: string, name: string) => any} */
export const rules = (kind, name) => resolved((ROOT.$defs[kind] ?? ROOT).properties[name]);

/** @type {(place: string, reason: string) => never} */
function fail(place, reason) {
  throw new Error(`The layout has a mistake${place && ` at ${place.replace(/^\./, "")}`}: ${reason}.`);
}

/** A checked copy with every default filled in. @type {(value: any, field: any, place: string) => any} */
function read(value, field, place) {
  if (value === null && field.anyOf) return null;
  const { type, enum: choices, minimum = -Infinity, maximum = Infinity, ...schema } = resolved(field);
  const found = Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
  if (type === "integer" ? !Number.isInteger(value) : found !== type) fail(place, `it should be of type ${type}`);
  if (choices && !choices.includes(value)) fail(place, `it should be one of ${choices.join(", ")}`);
  if (found === "number" && (value < minimum || value > maximum)) fail(place, `use ${minimum} to ${maximum}`);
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
  const schema = resolved(field);
  if (Array.isArray(value)) return value.map((item) => written(item, schema.items));
  if (value === null || typeof value !== "object") return value;
  const entries = Object.entries(schema.properties)
    .filter(([name, part]) => name in value && JSON.stringify(value[name]) !== JSON.stringify(plain(part)))
    .map(([name, part]) => [name, written(value[name], part)]);
  return Object.fromEntries(entries);
}

/** @type {(field: any) => any} */
const plain = (field) => (field.default === undefined ? undefined : read(field.default, field, ""));

/** The lowest that holds it, so that older packs open it if they can. @type {(layout: Layout) => number} */
export const neededVersion = ({ placements }) => (placements.some(({ matte }) => matte !== null) ? 2 : 1);

/** Throws an explanation for anything that is not a layout of a known version. @type {(text: string) => Layout} */
export function parse(text) {
  if (text.length > MAX_BYTES) throw new Error("The layout is past the limit of 4 MB.");
  let value;
  try {
    value = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    fail("", /** @type {Error} */ (error).message);
  }
  const ours = ROOT.properties.version.enum.at(-1);
  if (value?.version > ours)
    throw new Error(`The layout is version ${value.version}, from a newer VideoCanvas. Update the pack.`);
  /** @type {Layout} */
  const layout = read(value, ROOT, "");
  if (layout.version < neededVersion(layout)) fail("", 'a matte needs "version": 2');
  layout.placements.forEach(({ file, socket, crop }, index) => {
    if ((file === null) === (socket === null)) fail(`placements[${index}]`, "give either a file or a socket");
    if (Math.max(crop.left + crop.right, crop.top + crop.bottom) > 0.9995)
      fail(`placements[${index}]`, "the crop leaves nothing");
  });
  return layout;
}

/** @type {(layout: Layout) => string} */
export const serialise = (layout) => JSON.stringify(written(layout, ROOT));

/** @type {(fields: Partial<Placement>) => Placement} */
export const newPlacement = (fields) => read(fields, ROOT.$defs.LayoutPlacement, "");

/** @type {(name: string, value: number) => number} */
export function boxValue(name, value) {
  const { minimum, maximum } = rules("LayoutKey", name);
  return Math.max(minimum, Math.min(maximum, Number(value.toFixed(6))));
}
