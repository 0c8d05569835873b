// Small pieces of text that are shown alike everywhere.
import type { ComponentChildren, VNode } from "preact";
import { DAY, age, count, fullTime, secondsOf } from "../model/format";
import { briefNameParts } from "../model/names";
import { statusOf, statusText } from "../model/ticket";
import type { Group, GroupState } from "../model/types";

const NEW_FOR = 7 * DAY;

/** The server's messages are written to follow a program's name. */
export function sentence(message: string): string {
  const begun = message.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase());
  return /[.?!]$/.test(begun) ? begun : `${begun}.`;
}

export function Time({ at }: { at: string | null | undefined }): VNode {
  if (!at) return <Absent />;
  return (
    <time dateTime={at} title={`${fullTime(at)}\n${new Date(at).toLocaleString()} here`}>
      {age(at)}
    </time>
  );
}

export function Absent(): VNode {
  return <span class="faint">–</span>;
}

export function FunctionName({ name }: { name: string }): VNode {
  return (
    <span class="function" title={name}>
      {briefNameParts(name).map(({ text, isDetail }) =>
        isDetail ? <span class="detail">{text}</span> : text,
      )}
    </span>
  );
}

/** The link of a list's row. Where a name has scopes, those are what it loses for lack of room. */
export function RowLink(props: { href: string; text: string; isStop?: boolean }): VNode {
  const { href, text, isStop = true } = props;
  return (
    <a
      class={`title clipped ${text.includes("::") ? "scoped" : ""}`}
      href={href}
      title={text}
      data-stop={isStop || undefined}
    >
      <bdi dir="ltr">{text}</bdi>
    </a>
  );
}

export function Status({ group }: { group: GroupState }): VNode {
  return (
    <span class={`badge ${statusOf(group)}`} title={statusText(group)}>
      {statusText(group)}
    </span>
  );
}

interface MarksProps {
  group: GroupState & Partial<Pick<Group, "all_time">>;
  /** The version that it first came in. */
  newIn?: string;
}

/** What sets a group apart in a list: its status unless that is plainly open, and its youth. */
export function Marks({ group, newIn }: MarksProps): VNode {
  const first = group.all_time?.first_seen;
  const isYoung = first && Date.now() / 1000 - secondsOf(first) < NEW_FOR;
  return (
    <>
      {statusOf(group) !== "open" && <Status group={group} />}
      {newIn ? (
        <span class="badge new">New in {newIn}</span>
      ) : (
        isYoung && (
          <span class="badge new" title="First seen in the last 7 days">
            New
          </span>
        )
      )}
    </>
  );
}

export function installationsOf(
  group: Pick<Group, "installations" | "installations_is_estimate">,
): string {
  if (group.installations === 0) return "–";
  return `${group.installations_is_estimate ? "≈" : ""}${count(group.installations)}`;
}

/** To another site. What is no web address stays text. */
export function OutsideLink(props: { url: string; children: ComponentChildren }): VNode {
  if (!/^https?:\/\//i.test(props.url)) return <span>{props.children}</span>;
  return (
    <a href={props.url} target="_blank" rel="noreferrer">
      {props.children}
    </a>
  );
}

/** Terms and their values, leaving out those that have none. */
export function Facts(props: { of: [string, ComponentChildren][]; class?: string }): VNode {
  return (
    <dl class={props.class ?? "facts"}>
      {props.of
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
