type Point = [number, number];
type Rect = [x: number, y: number, width: number, height: number];
type Matrix = [a: number, b: number, c: number, d: number, e: number, f: number];
type Easing = "linear" | "ease_in" | "ease_out" | "ease_in_out" | "hold";
type Fit = "cover" | "contain" | "stretch";
type Box = { x: number; y: number; width: number; height: number; rotation: number };
type PathKey = Box & { frame: number; easing?: Easing };
type Crop = { left: number; top: number; right: number; bottom: number };
type Placement = PathKey & {
  file: string | null;
  socket: string | null;
  duration: number | null;
  trim: number;
  fit: Fit;
  strength: number;
  crop: Crop;
  keys: PathKey[];
  pin: "every_frame" | "keys";
  erases: boolean;
  matte: string | null;
  matte_marks: "keep" | "generate";
};
type PromptRange = { first: number; last: number; text: string };
type Settings = { width: number; height: number; length: number; fps: number; loop: boolean };
type Layout = Settings & { version: number; placements: Placement[]; prompts: PromptRange[] };
type Source = ({ file: string } | { token: string }) & { matte?: string; matte_marks?: string };
type Info = { size: Point; length: number; key: string; sheet: number; problem?: string };
type Picture = { image: ImageBitmap; top: number; height: number };
type LastRun = { sockets: Record<string, string>; base: (Settings & { token: string }) | null };
type Theme = { ink: string; dim: string; paper: string; panel: string; line: string; accent: string; warn: string };
type Drag = (at: Point, event: PointerEvent) => void;

/** All that the editor asks of ComfyUI. */
type Host = {
  fetch(route: string, options?: RequestInit): Promise<Response>;
  /** Make `change` one step of the host's undo history. */
  undoable(change: () => void): void;
  command(id: string): void;
};
