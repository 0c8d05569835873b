// What can be done to one group or to several, from a list or from a group's own page.
import type { VNode } from "preact";
import { type Answer, get, send, session } from "../api/client";
import { counted } from "../model/format";
import { statusOf } from "../model/ticket";
import type { GroupChange, GroupState } from "../model/types";
import { Field, ask } from "./forms";
import { shortcut } from "./keys";
import { notify, perform } from "./notices";
import { namesIn, useVersions } from "./scope-bar";
import { Caution } from "./states";
import { sentence } from "./text";

type Groups = [GroupState, ...GroupState[]];

const subjectOf = (groups: Groups): string =>
  groups.length === 1 ? `group ${groups[0].id}` : counted(groups.length, "group");

function report(done: string, warning: string | undefined, undo?: () => Promise<unknown>): void {
  notify(
    warning ? `${done}. ${sentence(warning)}` : `${done}.`,
    warning ? "caution" : "done",
    undo,
  );
}

// What the server worked out by itself cannot be asked for again.
const canBeRestored = (group: GroupState): boolean =>
  statusOf(group) !== "regressed" && !group.fixed_after;

async function restoreStatus(groups: Groups, changed: GroupState[]): Promise<void> {
  for (const [index, { id, status, fixed_in }] of groups.entries()) {
    const now = await get("/api/v1/groups/{id}", { id });
    if (now.status !== changed[index]?.status || now.fixed_in !== changed[index].fixed_in)
      throw new Error(`group ${id} has changed since, so it is left as it is`);
    const fix = status === "resolved" && fixed_in ? { fixed_in } : {};
    await send("patch", "/api/v1/groups/{id}", { id }, { status, ...fix });
  }
  notify(`Undid the change to ${subjectOf(groups)}.`);
}

export async function changeGroups(
  groups: Groups,
  change: GroupChange,
  verb: string,
): Promise<void> {
  const changed: Answer<"patch", "/api/v1/groups/{id}">[] = [];
  for (const { id } of groups)
    changed.push(await send("patch", "/api/v1/groups/{id}", { id }, change));
  report(
    `${verb} ${subjectOf(groups)}`,
    changed.find(({ warning }) => warning)?.warning,
    change.status && groups.every(canBeRestored) ? () => restoreStatus(groups, changed) : undefined,
  );
}

export function MergeCaution({ groups }: { groups: GroupState[] }): VNode | null {
  const products = new Set(groups.map(({ product }) => product ?? "no product"));
  if (products.size < 2) return null;
  return (
    <Caution
      text={`these are of ${[...products].join(" and ")}, and one fixed version would then serve for all`}
    />
  );
}

export async function mergeGroups(into: GroupState, others: number[]): Promise<void> {
  const { warning } = await send(
    "post",
    "/api/v1/groups/{id}/merge",
    { id: into.id },
    { groups: others },
  );
  report(`Merged ${counted(others.length, "group")} into group ${into.id}`, warning);
}

function FixField({ group }: { group: GroupState }): VNode {
  return (
    <Field
      label="Fixed in version"
      name="fixed_in"
      value={group.status === "resolved" ? group.fixed_in : ""}
      suggestions={namesIn(useVersions(group.product ?? ""))}
      hint="It reopens for a crash in this version or a later one. Leave this empty for any version later than those that it has crashed in."
    />
  );
}

export function TriageButtons({ groups, onDone }: { groups: Groups; onDone?: () => void }): VNode {
  const [first] = groups;
  const change = (members: GroupChange, verb: string): Promise<void> =>
    changeGroups(groups, members, verb).then(onDone);
  const resolve = (): void =>
    ask(`Resolve ${subjectOf(groups)}`, {
      submit: "Resolve",
      children: <FixField group={first} />,
      onSubmit: (fields) =>
        change({ status: "resolved", fixed_in: fields("fixed_in") || undefined }, "Resolved"),
    });
  const assign = (): void =>
    ask(`Assign ${subjectOf(groups)}`, {
      submit: "Save",
      children: (
        <Field
          label="Assignee"
          name="assignee"
          value={groups.length === 1 ? first.assignee : ""}
          suggestions={session.value?.name ? [session.value.name] : []}
          hint="A person or a team. Leave this empty for nobody."
        />
      ),
      onSubmit: (fields) =>
        change(
          { assignee: fields("assignee") || null },
          fields("assignee") ? "Assigned" : "Unassigned",
        ),
    });
  const setStatus = (status: "open" | "ignored", verb: string, done: string): void => {
    const apply = (): Promise<void> => change({ status }, done);
    if (groups.every(canBeRestored)) perform(apply());
    else
      ask(`${verb} ${subjectOf(groups)}?`, {
        submit: verb,
        children: <p>The mark of its fix or its regression goes for good. The history keeps it.</p>,
        onSubmit: apply,
      });
  };
  const lacks = (status: GroupState["status"]): boolean =>
    groups.some((each) => each.status !== status);
  return (
    <>
      <button
        class={lacks("resolved") ? "primary" : undefined}
        onClick={resolve}
        {...shortcut("r", "Resolve")}
      >
        {lacks("resolved") ? "Resolve…" : "Change the fix…"}
      </button>
      {lacks("open") && (
        <button
          onClick={() => setStatus("open", "Reopen", "Reopened")}
          {...shortcut("R", "Reopen")}
        >
          Reopen
        </button>
      )}
      {lacks("ignored") && (
        <button
          onClick={() => setStatus("ignored", "Ignore", "Ignored")}
          {...shortcut("i", "Ignore")}
        >
          Ignore
        </button>
      )}
      <button onClick={assign} {...shortcut("a", "Assign")}>
        Assign…
      </button>
    </>
  );
}
