// A crash, written out to be pasted into a ticket.
import { counted, fullTime, joined, shortAddress } from "./format";
import { briefName } from "./names";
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

export const statusOf = ({
  status,
  regressed_at,
}: GroupState): GroupState["status"] | "regressed" =>
  status === "open" && regressed_at ? "regressed" : status;

/** "Fixed in 1.10" */
export function statusText(group: GroupState): string {
  const status = statusOf(group);
  if (status === "resolved" && group.fixed_in) return `Fixed in ${group.fixed_in}`;
  if (status === "resolved" && group.fixed_after) return `Fixed after ${group.fixed_after}`;
  return status.charAt(0).toUpperCase() + status.slice(1);
}

function stackLines(thread: Thread): string[] {
  const width = String(thread.frames.length + thread.frames_omitted).length + 1;
  const line = (label: string, text: string): string => `${label.padStart(width)}  ${text}`;
  const write = (row: Row): string => {
    if (row.kind === "omitted") return line("", `... ${counted(row.frames, "frame")} left out`);
    if (row.kind === "repeat") return line("", `... ${describeRepeat(row.cycle, row.times)}`);
    if (row.kind === "inlines")
      return line("", `... ${counted(row.calls.length, "more inlined call")}`);
    if (row.kind !== "call") return line("", "-- a signal arrived here --");
    const { frame, depth, file } = row;
    return line(
      depth === frame.inlines.length ? String(row.number) : "",
      joined(
        "  ",
        depth > 0 ? `${briefName(row.name)} (inlined)` : briefName(row.name),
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

/** It leaves out the annotations, which can name a customer. The diagnosis's message may too. */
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
