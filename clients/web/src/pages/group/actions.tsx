// Changing a group, and what it is merged with.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get, send } from "../../api/client";
import { pause, useLoad } from "../../api/load";
import { may } from "../../api/session";
import { count } from "../../model/format";
import { allOf, quoted, term } from "../../model/query";
import type { Group, GroupPage } from "../../model/types";
import { Field, Form, ask, closeDialog, openDialog } from "../../ui/forms";
import { shortcut } from "../../ui/keys";
import { Panel } from "../../ui/layout";
import { perform } from "../../ui/notices";
import { Await, Empty } from "../../ui/states";
import { Marks } from "../../ui/text";
import { MergeCaution, TriageButtons, changeGroups, mergeGroups } from "../../ui/triage";

const CANDIDATES = 8;
const TYPING_PAUSE = 150;

function candidateQuery(group: GroupPage, typed: string): string {
  const id = /^#?(\d{1,15})$/.exec(typed)?.[1];
  if (id) return `-group:${group.id} group:${id}`;
  return allOf(
    `-group:${group.id}`,
    term("product", group.product ?? ""),
    typed && `signature:*${quoted(typed)}*`,
  );
}

function MergeForm({ group }: { group: GroupPage }): VNode {
  const [typed, setTyped] = useState("");
  const [picked, setPicked] = useState<Group[]>([]);
  const q = candidateQuery(group, typed);
  const found = useLoad(`candidates ${q}`, async (signal) => {
    if (typed) await pause(TYPING_PAUSE);
    return (await get("/api/v1/groups", { q, limit: CANDIDATES }, signal)).items;
  });
  const isIn = (list: Group[], { id }: Group): boolean => list.some((each) => each.id === id);
  const merge = async (): Promise<void> => {
    if (picked.length === 0) throw new Error("pick the groups that are the same bug as this one");
    await mergeGroups(
      group,
      picked.map(({ id }) => id),
    );
    closeDialog();
  };
  const choice = (each: Group): VNode => (
    <label key={each.id} class="choice">
      <input
        type="checkbox"
        checked={isIn(picked, each)}
        onChange={() =>
          setPicked(
            isIn(picked, each) ? picked.filter(({ id }) => id !== each.id) : [...picked, each],
          )
        }
      />
      <code class="clipped">{each.signature}</code>
      <Marks group={each} />
      <small>{count(each.count)}</small>
    </label>
  );
  return (
    <Form submit="Merge" onSubmit={merge}>
      <input
        type="text"
        aria-label="Find groups"
        placeholder="Part of a signature, or a group's number"
        onInput={({ currentTarget }) => setTyped(currentTarget.value.trim())}
      />
      <Await from={found}>
        {(items) =>
          items.length + picked.length > 0 ? (
            [...picked.filter((each) => !isIn(items, each)), ...items].map(choice)
          ) : (
            <Empty title="No other group matches" />
          )
        }
      </Await>
      <MergeCaution groups={[group, ...picked]} />
    </Form>
  );
}

export function Actions({ group }: { group: GroupPage }): VNode {
  const link = (): void =>
    ask(`Link group ${group.id} to its bug`, {
      submit: "Save",
      children: (
        <Field
          label="Address"
          name="link"
          value={group.link}
          hint="Leave this empty for no link."
        />
      ),
      onSubmit: (fields) =>
        changeGroups(
          [group],
          { link: fields("link") || null },
          fields("link") ? "Linked" : "Unlinked",
        ),
    });
  return (
    <div class="tools">
      <TriageButtons groups={[group]} />
      <button onClick={link} {...shortcut("l", "Link to a bug")}>
        Link…
      </button>
      <button
        onClick={() => openDialog(`Merge into group ${group.id}`, <MergeForm group={group} />)}
        {...shortcut("m", "Merge others into this group")}
      >
        Merge…
      </button>
    </div>
  );
}

export function Members({ group }: { group: GroupPage }): VNode | null {
  if (group.merged.length === 0) return null;
  const unmerge = (member: number): void =>
    perform(send("post", "/api/v1/groups/{id}/unmerge", { id: group.id }, { groups: [member] }));
  return (
    <Panel title="Merged into this group" note={count(group.merged.length)}>
      <ul class="lines">
        {group.merged.map(({ id, signature }) => (
          <li key={id} class="headline">
            <code class="clipped" title={signature}>
              {signature}
            </code>
            {may("triage") && (
              <button
                class="trailing"
                aria-label={`Unmerge group ${id}`}
                onClick={() => unmerge(id)}
              >
                Unmerge
              </button>
            )}
          </li>
        ))}
      </ul>
    </Panel>
  );
}
