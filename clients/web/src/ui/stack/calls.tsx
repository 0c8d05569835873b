// The rows of a stack.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { counted, joined, shortAddress } from "../../model/format";
import { briefPath } from "../../model/names";
import { type Call, HOW_FOUND, type Row, describeRepeat, homeOf, isGuess } from "../../model/stack";
import { Icon } from "../icon";
import { usePortion } from "../layout";
import { Facts, FunctionName, OutsideLink } from "../text";

const ROWS_AT_ONCE = 200;
const MAX_INDENT = 4;

/** The page of its repository that a call is on, if that is known. */
type LinkTo = (call: Call) => string | null;

function Details({ call: { frame, name, file, depth } }: { call: Call }): VNode {
  const offset = (base: string | null, by: string | null): string | null =>
    base && by && `${base} + ${shortAddress(by)}`;
  return (
    <Facts
      class="facts call-details"
      of={[
        ["Function", offset(name, depth ? null : frame.function_offset) ?? name],
        ["File", file],
        ["Module", offset(frame.module, frame.module_offset) ?? homeOf(frame)],
        ["Address", frame.pc],
        ["Stack pointer", frame.sp],
        [
          "Found by",
          depth ? "the debug information, as an inlined call" : HOW_FOUND[frame.unwound_by],
        ],
      ]}
    />
  );
}

function CallRow({ call, linkTo }: { call: Call; linkTo: LinkTo }): VNode {
  const [isOpen, setOpen] = useState(false);
  const { frame, depth, file, line } = call;
  const place = file && `${briefPath(file)}${line ? `:${line}` : ""}`;
  const url = linkTo(call);
  const classes = joined(
    " ",
    "call",
    call.inApp ? "own" : "system",
    depth > 0 && "inlined",
    isGuess(frame) && "guessed",
    depth === 0 && !frame.function && "nameless",
  );
  return (
    <li class={classes} style={{ "--depth": Math.min(depth, MAX_INDENT) }}>
      <button
        class="gutter"
        aria-expanded={isOpen}
        aria-label={`Details of ${depth ? "a call inlined into " : ""}frame ${call.number}`}
        onClick={() => setOpen(!isOpen)}
        data-stop
      >
        {depth ? "·" : call.number}
      </button>
      <span class="name">
        <FunctionName name={call.name} />
        {depth > 0 && <span class="tag">inlined</span>}
        {depth === 0 && isGuess(frame) && (
          <span class="badge caution" title={`Found by ${HOW_FOUND[frame.unwound_by]}`}>
            guess: {frame.unwound_by.replace("_", " ")}
          </span>
        )}
      </span>
      <span class="place" title={file ?? undefined}>
        {url ? <OutsideLink url={url}>{place}</OutsideLink> : place}
      </span>
      <span class="module" title={frame.module ?? undefined}>
        {depth === 0 && homeOf(frame)}
      </span>
      {isOpen && <Details call={call} />}
    </li>
  );
}

type Folded = Extract<Row, { calls: Call[] }>;

function Summary({ row }: { row: Folded }): VNode {
  if (row.kind === "repeat") return <b>Recursion: {describeRepeat(row.cycle, row.times)}</b>;
  if (row.kind === "inlines") return <span>{counted(row.calls.length, "more inlined call")}</span>;
  const frames = row.calls.filter(({ depth }) => depth === 0).map(({ frame }) => frame);
  const outermost = row.calls.at(-1);
  return (
    <>
      <span>
        {counted(row.calls.length, frames.length ? "system frame" : "inlined system frame")}
      </span>
      {outermost && <FunctionName name={outermost.name} />}
      {frames.some(isGuess) && <span class="badge caution">with guesses</span>}
      <span class="module">{[...new Set(frames.map(homeOf))].filter(Boolean).join(", ")}</span>
    </>
  );
}

function Fold({ row, linkTo }: { row: Folded; linkTo: LinkTo }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <li class={`fold ${row.kind}`}>
      <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)} data-stop>
        <Icon name="chevron" />
        <Summary row={row} />
      </button>
      {isOpen && <Rows rows={row.calls} linkTo={linkTo} />}
    </li>
  );
}

export function Rows({ rows, linkTo }: { rows: Row[]; linkTo: LinkTo }): VNode {
  const [shown, more] = usePortion(rows, ROWS_AT_ONCE);
  const draw = (row: Row): VNode => {
    if (row.kind === "call") return <CallRow key={row.key} call={row} linkTo={linkTo} />;
    if ("calls" in row) return <Fold key={row.key} row={row} linkTo={linkTo} />;
    return (
      <li key={row.key} class="aside">
        {row.kind === "signal"
          ? "A signal arrived here"
          : `${counted(row.frames, "frame")} left out`}
      </li>
    );
  };
  return (
    <>
      <ol class="calls">{shown.map(draw)}</ol>
      {more}
    </>
  );
}
