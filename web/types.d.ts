type Point = [number, number];
type Rect = [x: number, y: number, width: number, height: number];
type Matrix = [a: number, b: number, c: number, d: number, e: number, f: number];

// The layout, with every default filled in and every time in frames. See docs/layout.md.
type Easing = "linear" | "ease_in" | "ease_out" | "ease_in_out" | "hold";
type Role = "picture" | "overlay" | "sound" | "reference" | "control";
type Box = { x: number; y: number; width: number; height: number; rotation: number };
type Eased = { frame: number; easing: Easing; ease_from: number; ease_to: number };
type PathKey = Box & Eased;
type Crop = { left: number; top: number; right: number; bottom: number };
type Frames = { first: number; last: number };
type ShapeKey = { frame: number; x: number; y: number; scale: number };
type Shape = Frames & { points: number[]; radius: number; subtract: boolean; keys: ShapeKey[] };
type Paint = { marks: "keep" | "generate"; feather: number; shapes: Shape[] };
type Placement = Box & {
  frame: number;
  file: string | null;
  socket: string | null;
  duration: number | null;
  trim: number;
  fit: "cover" | "contain" | "stretch";
  align: string;
  strength: number;
  crop: Crop;
  keys: PathKey[];
  pin: "every_frame" | "keys";
  erases: boolean;
  matte: string | null;
  matte_marks: "keep" | "generate";
  role: Role | null;
  restore: boolean;
  sound: "play" | "mute" | "generate";
  gain: number;
  fade_in: number;
  fade_out: number;
  paint: Paint;
  hidden: boolean;
  locked: boolean;
  held: boolean;
  held_for: number | null;
  split_before: number;
  split_after: number;
  find_cuts: boolean;
  cuts: number[];
  not_cuts: number[];
};
type PromptRange = Frames & { text: string; cut: boolean; carry_sound: boolean };
type CameraKey = Eased & { pan: number; tilt: number; zoom: number; roll: number };
type Settings = { width: number; height: number; length: number; fps: number; loop: boolean };
/** A setting is absent where `like` decides it. */
type Layout = Partial<Settings> & {
  version: number;
  like: string | null;
  placements: Placement[];
  prompts: PromptRange[];
  camera: CameraKey[];
  markers: number[];
  take: { files: string[]; redo: Frames[]; locked: Frames[]; attempt: number };
};

// What the server says.
type Source = ({ file: string } | { token: string }) & { matte?: string; matte_marks?: string };
type Info = {
  size: Point;
  length: number;
  fps: number | null;
  /** At its own rate. */
  ownLength: number;
  key: string;
  /** Frames in each of its pictures: none for a sound. */
  sheet: number;
  sound: { piece: number; seconds: number } | null;
  problem?: string;
};
type Picture = { image: ImageBitmap; top: number; height: number };
type Model = {
  name: string;
  token: number;
  stride: number;
  period: number | null;
  unitsPerFrame: number;
  fps: number | null;
};
type Plan = {
  windows: Point[];
  regions: { span: Point; size: Point; corners: Point[] }[];
  cost: number;
  report: string;
};
type Upstream = Settings & { token: string; count: number };
/** For the `layout` that it was asked about. */
type Forecast = {
  layout?: string;
  inputs: Record<string, Upstream>;
  model?: Model | null;
  plan?: Plan | null;
  refusal?: string;
};
/** In the placement at `index`, whose source has this `name`, on this `frame` of that source. */
type FoundCut = { index: number; name: string; frame: number };
/** A finished run. `files` are its saved takes. `inputs`, with `layout` or `mark`, stand for the canvas that made it. */
type Take = {
  number: number;
  editor: string;
  video: string | null;
  files: string[];
  /** The nodes that make its video again from those. Without them, `final` may name the last stage's. */
  delivery: object | null;
  final: string | null;
  inputs: Record<string, string>;
  layout: string | null;
  mark: string | null;
};
/** How a job ended. `take` is 0 if it made none. */
type Ending = { job: string; failure: string; notice: string; take: number; inputs: Record<string, string> };
type Runs = { takes: Take[]; running: number; ending: Ending | null };

type Tool = "select" | "crop" | "brush" | "lasso" | "rectangle" | "shape" | "camera";
type Theme = Record<"ink" | "dim" | "paper" | "panel" | "line" | "accent" | "warn", string>;
/** An edit under way. Each update starts again from how things were when it began. */
type Gesture = { update(change: () => void): void; end(): void; cancel(): void; readonly live: boolean };
/** What a press takes hold of: an `edit` is one undo step, and a `look` changes only the view. */
type Grip = {
  cursor?: string;
  press?(event: PointerEvent): void;
  edit?(at: Point, event: PointerEvent): void;
  look?(at: Point): void;
  click?(event: PointerEvent): void;
  /** Whether the press itself already edits. */
  atOnce?: boolean;
};

type Fetch = (route: string, options?: RequestInit) => Promise<Response>;
/** All that an editor asks of its node, while it has one. */
type Home = {
  /** The layout has changed for good. */
  save(): void;
  run(): void;
  saveMaster(format: string): Promise<void>;
};
