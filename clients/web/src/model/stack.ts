// Turns a thread's frames into the rows that a reader wants.
import { counted, shortAddress } from "./format";
import type { Frame, Module, Thread } from "./types";

/** A frame's own function, or one that was inlined into it. */
export interface Call {
  kind: "call";
  key: string;
  frame: Frame;
  /** The frame's place in the whole stack. */
  number: number;
  /** 0 for the frame's own function, and 1 for what that inlined. */
  depth: number;
  name: string;
  file: string | null;
  line: number | null;
  inApp: boolean;
}

export type Row =
  | Call
  | { kind: "system" | "inlines"; key: string; calls: Call[] }
  | { kind: "repeat"; key: string; calls: Call[]; cycle: number; times: number }
  | { kind: "omitted"; key: string; frames: number }
  | { kind: "signal"; key: string };

const MAX_CYCLE = 32;
const MIN_REPEATS = 3;
const MIN_FOLDED = 2;
const INLINES_AT_EACH_END = 5;

export const isGuess = ({ trust }: Frame): boolean => trust !== "cfi" && trust !== "context";

export const homeOf = ({ module, generated }: Frame): string | null =>
  generated ? "[jit]" : module;

function placeName({ module, module_offset, pc }: Frame): string {
  return module ? `${module}+${shortAddress(module_offset ?? pc)}` : shortAddress(pc);
}

/** Innermost first. A report that does not say whose a frame is folds nothing. */
export function callsOf(frame: Frame, number: number): Call[] {
  return [...frame.inlines, frame].map((place, index) => ({
    kind: "call",
    key: `${number}.${index}`,
    frame,
    number,
    depth: frame.inlines.length - index,
    name: place.function ?? (place === frame ? placeName(frame) : "??"),
    file: place.file,
    line: place.line,
    inApp: place.in_app ?? true,
  }));
}

/** If the frames just before `at` recur from there, how many of them and how often. */
function recurrence(frames: Frame[], begin: number, at: number): [number, number] | null {
  for (let cycle = 1; cycle <= Math.min(MAX_CYCLE, at - begin); cycle++) {
    let run = 0;
    while (at + run < frames.length && frames[at + run]?.pc === frames[at + run - cycle]?.pc) run++;
    if (run >= MIN_REPEATS * cycle) return [cycle, Math.floor(run / cycle)];
  }
  return null;
}

/** Templates can nest a hundred calls in a frame. The system's own fold anyway. */
function withEndsOnly(calls: Call[]): Row[] {
  if (calls.filter(({ inApp }) => inApp).length <= 3 * INLINES_AT_EACH_END) return calls;
  const middle = calls.slice(INLINES_AT_EACH_END, -INLINES_AT_EACH_END);
  return [
    ...calls.slice(0, INLINES_AT_EACH_END),
    { kind: "inlines", key: `inlines ${middle[0]?.key ?? ""}`, calls: middle },
    ...calls.slice(-INLINES_AT_EACH_END),
  ];
}

function rowsOfRun(frames: Frame[], first: number, collapses: boolean): Row[] {
  const rows: Row[] = [];
  let begin = 0;
  frames.forEach((frame, at) => {
    if (at < begin) return;
    const number = first + at;
    const repeat = collapses ? recurrence(frames, begin, at) : null;
    if (repeat) {
      const [cycle, times] = repeat;
      begin = at + cycle * times;
      const calls = frames.slice(at, begin).flatMap((each, i) => callsOf(each, number + i));
      rows.push({ kind: "repeat", key: `repeat ${number}`, calls, cycle, times });
      return;
    }
    if (frame.unwound_by === "signal_frame") rows.push({ kind: "signal", key: `signal ${number}` });
    rows.push(...(collapses ? withEndsOnly(callsOf(frame, number)) : callsOf(frame, number)));
  });
  return rows;
}

/** With every frame in sight; or if it `collapses`, with recursion shown once. */
export function stackRows(thread: Thread, collapses: boolean): Row[] {
  const { frames, frames_omitted: omitted, frames_omitted_at: gap = frames.length } = thread;
  if (!omitted) return rowsOfRun(frames, 0, collapses);
  return [
    ...rowsOfRun(frames.slice(0, gap), 0, collapses),
    { kind: "omitted", key: "omitted", frames: omitted },
    ...rowsOfRun(frames.slice(gap), gap + omitted, collapses),
  ];
}

/** Folds runs of the system's calls, unless there is nothing else to see. */
export function foldSystem(rows: Row[], blamed: ReadonlySet<Frame>): Row[] {
  const calls = rows.filter((row) => row.kind === "call");
  const ownFrames = new Set(calls.filter(({ inApp }) => inApp).map(({ frame }) => frame));
  if (ownFrames.size === 0) return rows;
  // An inlined call is never shown without the frame that it is in.
  const folds = ({ inApp, depth, frame }: Call): boolean =>
    !inApp && (depth > 0 || !(ownFrames.has(frame) || blamed.has(frame)));

  const folded: Row[] = [];
  let run: Call[] = [];
  const endRun = (): void => {
    if (run.length < MIN_FOLDED) folded.push(...run);
    else folded.push({ kind: "system", key: `system ${run[0]?.key ?? ""}`, calls: run });
    run = [];
  };
  for (const row of rows) {
    if (row.kind === "call" && folds(row)) {
      run.push(row);
    } else {
      endRun();
      folded.push(row);
    }
  }
  endRun();
  return folded;
}

export function describeRepeat(cycle: number, times: number): string {
  const what = cycle === 1 ? "the frame above" : `the ${cycle} frames above`;
  return `${what}, ${counted(times, "more time")}`;
}

export const HOW_FOUND: Record<Frame["unwound_by"], string> = {
  context: "the thread's registers",
  eh_frame: "the unwind table .eh_frame",
  debug_frame: "the unwind table .debug_frame",
  sframe: "the unwind table .sframe",
  exidx: "the unwind table .ARM.exidx",
  breakpad: "a Breakpad file's rules",
  jit: "the tables of generated code",
  signal_frame: "the registers saved for a signal handler",
  link_register: "a guess from the link register",
  frame_pointer: "a guess from the frame pointer, which can skip callers",
  prologue: "a guess from what the callee's code does to the stack",
  scan: "a guess from scanning the stack, which can find leftovers of earlier calls",
};

/** Why the walk ended early; or null, if it reached the outermost frame. */
export function whyCut({ stop_reason, frames }: Thread): string | null {
  const module = frames.at(-1)?.module;
  switch (stop_reason) {
    case "end_of_stack":
      return null;
    case "no_unwind_info":
      if (frames.at(-1)?.generated) return "there are no unwind tables for this generated code";
      return module
        ? `there are no unwind tables for this part of ${module}`
        : "the last address is in no module";
    case "memory_missing":
      return "the snapshot lacks the memory that leads further";
    case "bad_unwind_info":
      return "the tables lead to no caller, so the stack may have been overwritten";
    case "no_progress":
      return "the stack leads back on itself, so it is probably damaged";
    case "frame_limit":
      return "there are too many frames to walk";
  }
}

/** A file that the server lacks, and what it would do for a stack. */
export interface Remedy {
  module: Module;
  gives: "the rest" | "callers" | "names";
}

/** The one that would extend the stack comes first. */
export function remediesFor(thread: Thread, modules: Module[]): Remedy[] {
  const byName = new Map(modules.map((module) => [module.filename, module]));
  const found = new Map<Module, Remedy["gives"]>();
  const note = (frame: Frame | undefined, gives: Remedy["gives"], wanted: boolean): void => {
    const module = byName.get(frame?.module ?? "");
    if (module && !found.has(module) && (wanted || module.missing_symbols))
      found.set(module, gives);
  };
  const { frames, stop_reason } = thread;
  // A guess goes astray in other ways too, so the tables may help whatever the reason.
  if (stop_reason !== "end_of_stack" && stop_reason !== "frame_limit" && frames.at(-1)?.sp)
    note(frames.at(-1), "the rest", stop_reason === "no_unwind_info");
  frames.forEach((frame, at) => {
    if (isGuess(frame) && frame.sp) note(frames[at - 1], "callers", false);
  });
  for (const frame of frames) if (frame.missing_symbols) note(frame, "names", true);
  return [...found].map(([module, gives]) => ({ module, gives }));
}

/** Threads with the same stack, the crashing one alone and first. */
export function groupThreads(threads: Thread[], crashing: number | null): Thread[][] {
  const groups = new Map<string, Thread[]>([["crashed", []]]);
  threads.forEach((thread, index) => {
    const stack = [thread.frames_omitted, thread.stop_reason, ...thread.frames.map(({ pc }) => pc)];
    const key = index === crashing ? "crashed" : stack.join();
    const group = groups.get(key) ?? [];
    group.push(thread);
    groups.set(key, group);
  });
  return [...groups.values()].filter((group) => group.length > 0);
}
