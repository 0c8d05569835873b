// Every thread of a crash. Those with one stack are shown once, and only an open one is drawn.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { count, counted } from "../../model/format";
import { callsOf, groupThreads } from "../../model/stack";
import { threadAsText, threadTitle } from "../../model/ticket";
import type { Crash, Thread } from "../../model/types";
import { FindBox, found, useFind } from "../../ui/find";
import { Icon } from "../../ui/icon";
import { Panel, usePortion } from "../../ui/layout";
import { hrefWith, redirect, usePlace } from "../../ui/router";
import { FoldSwitch, Stack } from "../../ui/stack/stack";
import { Empty } from "../../ui/states";
import { CopyButton } from "../../ui/takeaway";
import { FunctionName } from "../../ui/text";

const STACKS_AT_ONCE = 100;
const THREADS_NAMED = 40;

/** Where in the application it is. */
function whereabouts({ frames }: Thread): string | undefined {
  const own = frames.find(
    (frame) => frame.in_app === true || frame.inlines.some((each) => each.in_app),
  );
  const frame = own ?? frames[0];
  const calls = frame ? callsOf(frame, 0) : [];
  return (calls.find(({ inApp }) => inApp) ?? calls[0])?.name;
}

const label = ({ thread_id, thread_name }: Thread): string =>
  thread_name ? `${thread_id} ${thread_name}` : String(thread_id);

function Alike({
  crash,
  threads,
  first,
}: {
  crash: Crash;
  threads: Thread[];
  first: Thread;
}): VNode {
  const { params } = usePlace();
  const opened = params.get("open")?.split("_") ?? [];
  const key = String(crash.threads?.indexOf(first));
  const isOpen = opened.includes(key);
  const toggle = (): void =>
    redirect(
      hrefWith({
        open: (isOpen ? opened.filter((each) => each !== key) : [...opened, key]).join("_"),
      }),
    );
  const sought = found(threads, useFind(), (thread) => [label(thread)]);
  const named = (sought.length > 0 ? sought : threads).slice(0, THREADS_NAMED);
  const hasCrashed = first === crash.threads?.[crash.crash_info?.crashing_thread ?? -1];
  const names = new Set(threads.map(({ thread_name }) => thread_name));
  const sharedName = names.size === 1 && first.thread_name ? ` "${first.thread_name}"` : "";
  const name = whereabouts(first);
  return (
    <li class="thread">
      <button aria-expanded={isOpen} onClick={toggle} data-stop>
        <Icon name="chevron" />
        <b class="clipped">
          {threads.length > 1
            ? `${counted(threads.length, "thread")}${sharedName}`
            : threadTitle(first)}
        </b>
        {hasCrashed && <span class="badge regressed">crashed</span>}
        {name && <FunctionName name={name} />}
        <small class="trailing from-tablet">
          {counted(first.frames.length + first.frames_omitted, "frame")}
        </small>
      </button>
      {isOpen && (
        <>
          <Stack crash={crash} thread={first} />
          <div class="padded headline">
            {threads.length > 1 && (
              <small>
                {named.map((each) => (sharedName ? each.thread_id : label(each))).join(", ")}
                {threads.length > named.length &&
                  ` and ${count(threads.length - named.length)} more`}
              </small>
            )}
            <span class="trailing">
              <CopyButton label="Copy this stack" text={() => threadAsText(first)} />
            </span>
          </div>
        </>
      )}
    </li>
  );
}

export function Threads({ crash }: { crash: Crash }): VNode {
  const find = useFind();
  const all = useMemo(
    () => groupThreads(crash.threads ?? [], crash.crash_info?.crashing_thread ?? null),
    [crash],
  );
  const matching = found(all, find, (threads) => [
    ...threads.map(label),
    ...(threads[0]?.frames ?? []).flatMap((frame) => [
      frame.module,
      frame.function,
      ...frame.inlines.map((each) => each.function),
    ]),
  ]);
  const [shown, more] = usePortion(matching, STACKS_AT_ONCE);
  return (
    <Panel
      title="Threads"
      note={counted(matching.length, "different stack")}
      tools={
        <>
          <FindBox label="Find a thread or function" />
          <FoldSwitch />
        </>
      }
    >
      {shown.length === 0 && <Empty title={find ? "No thread matches" : "There are no threads"} />}
      <ul>
        {shown.map(
          (threads) =>
            threads[0] && (
              <Alike
                key={all.indexOf(threads)}
                crash={crash}
                threads={threads}
                first={threads[0]}
              />
            ),
        )}
      </ul>
      {more}
    </Panel>
  );
}
