// A crash, written out to be pasted into a ticket.
import { counted, fullTime, joined, shortAddress } from "./format";
import { type Row, describeRepeat, isGuess, stackRows, whyCut } from "./stack";
import type { Crash, GroupState, Thread } from "./types";

/** Whatever it is pasted into, a stranger's text cannot end its line or steer a terminal. */
const oneLine = (text: string): string =>
  text.replace(/[\t\n\r]+/g, " ").replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, "\ufffd");

/** "SIGSEGV / SEGV_MAPERR at 0x8" */
export function faultOf({ crash_info: info }: Crash): string {
  return joined(" at ", info?.type, info?.address && shortAddress(info.address));
}

export const releaseOf = ({ annotations }: Crash): string =>
  joined(" ", annotations?.product, annotations?.version);

export const systemOf = ({ system_info: system }: Crash): string =>
  joined(" on ", system?.os, system?.cpu_arch);

export function threadTitle({ thread_id, thread_name }: Thread): string {
  return joined(" ", `Thread ${thread_id}`, thread_name && `"${thread_name}"`);
}

/** "Fixed in 1.10" */
export function statusText({ status, fixed_in, fixed_after, regressed_at }: GroupState): string {
  if (status === "open") return regressed_at ? "Regressed" : "Open";
  if (status === "ignored") return "Ignored";
  if (fixed_in) return `Fixed in ${fixed_in}`;
  return fixed_after ? `Fixed after ${fixed_after}` : "Resolved";
}

function stackLines(thread: Thread): string[] {
  const width = String(thread.frames.length + thread.frames_omitted).length + 1;
  const line = (label: string, text: string): string => `${label.padStart(width)}  ${text}`;
  const write = (row: Row): string => {
    if (row.kind === "omitted") return line("", `... ${counted(row.frames, "frame")} left out`);
    if (row.kind === "repeat") return line("", `... ${describeRepeat(row.cycle, row.times)}`);
    if (row.kind !== "call") return line("", "-- a signal arrived here --");
    const { frame, depth, file } = row;
    return line(
      depth === frame.inlines.length ? String(row.number) : "",
      joined(
        "  ",
        depth > 0 ? `${row.name} (inlined)` : row.name,
        file && joined(":", file, row.line ? String(row.line) : null),
        depth === 0 && frame.function && frame.module,
        depth === 0 && isGuess(frame) && `(a guess, by ${frame.unwound_by})`,
      ),
    );
  };
  const cut = whyCut(thread);
  return [...stackRows(thread, true).map(write), ...(cut ? [line("", `stopped: ${cut}`)] : [])];
}

export const threadAsText = (thread: Thread): string =>
  [threadTitle(thread), ...stackLines(thread)].map(oneLine).join("\n") + "\n";

function bodyLines(crash: Crash): string[] {
  const { diagnosis, crashing_thread: thread, group } = crash;
  const head = [
    joined(" in ", faultOf(crash), crash.signature),
    joined(": ", diagnosis?.summary, diagnosis?.message) || crash.error,
    joined(", ", releaseOf(crash), systemOf(crash), fullTime(crash.crashed_at ?? crash.received)),
    group && `Group ${group.id}: ${statusText(group)}`,
  ].filter((line): line is string => Boolean(line));
  const stack = thread ? ["", `${threadTitle(thread)} crashed`, ...stackLines(thread)] : [];
  return [...head, ...stack].map(oneLine);
}

/** It leaves out the annotations, which can name a customer. */
export const crashAsText = (crash: Crash, url: string): string =>
  [url, ...bodyLines(crash), ""].join("\n");

/** All that strangers wrote is inside a fence that none of it can close. */
export function crashAsMarkdown(crash: Crash, url: string): string {
  const body = bodyLines(crash).join("\n");
  const longest = (body.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  const title = `**${crash.diagnosis?.summary ?? "Crash"}** ([${crash.id}](${url}))`;
  return `${title}\n\n${fence}text\n${body}\n${fence}\n`;
}
