// The table of groups, and what can be done to those that are selected.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get } from "../../api/client";
import { useLoad } from "../../api/load";
import { may } from "../../api/session";
import { count, counted, joined, percent } from "../../model/format";
import { type Scope, allOf, quoted, term } from "../../model/query";
import type { Group } from "../../model/types";
import { Sparkline } from "../../ui/chart";
import { ask } from "../../ui/forms";
import { shortcut } from "../../ui/keys";
import { groupHref, hrefWith } from "../../ui/router";
import { Absent, Marks, RowLink, Time, installationsOf } from "../../ui/text";
import { MergeCaution, TriageButtons, mergeGroups } from "../../ui/triage";

const NOTABLE_CHANGE = 1.5;
const NOTABLE_CRASHES = 5;

export const ORDERS = ["count", "installations", "newest", "last_seen"] as const;
type Order = (typeof ORDERS)[number];

function Trend({ group: { count: now, previous_count: before } }: { group: Group }): VNode {
  if (before === undefined) return <Absent />;
  const isNotable =
    Math.abs(now - before) >= NOTABLE_CRASHES &&
    Math.max(now, before) >= NOTABLE_CHANGE * Math.min(now, before);
  const tone = !isNotable ? "faint" : now > before ? "danger-text" : "good-text";
  const text =
    before === 0
      ? "from 0"
      : now >= 3 * before
        ? `×${count(Math.round(now / before))}`
        : `${now > before ? "+" : now < before ? "−" : ""}${percent(Math.abs(now - before) / before)}`;
  return (
    <span class={tone} title={`${count(before)} in the period before`}>
      {text}
    </span>
  );
}

function SortHead(props: { by: Order; current: Order; class: string; children: string }): VNode {
  return (
    <th
      class={`number ${props.class}`}
      aria-sort={props.by === props.current ? "descending" : undefined}
    >
      <a href={hrefWith({ sort: props.by === "count" ? null : props.by })}>{props.children}</a>
    </th>
  );
}

function Selection({ groups, onDone }: { groups: Group[]; onDone: () => void }): VNode | null {
  const [first, ...others] = [...groups].sort((a, b) => b.all_time.count - a.all_time.count);
  if (!first) return null;
  const merge = (): void =>
    ask(`Merge ${counted(groups.length, "group")}`, {
      submit: "Merge",
      children: (
        <>
          <p>
            They will be counted as one, with the name and status of the largest,{" "}
            <code>{first.signature}</code>. Its page can undo that.
          </p>
          <MergeCaution groups={groups} />
        </>
      ),
      onSubmit: () =>
        mergeGroups(
          first,
          others.map(({ id }) => id),
        ).then(onDone),
    });
  return (
    <div class="selection" role="group" aria-label="Selected groups">
      <b>{count(groups.length)} selected</b>
      <TriageButtons groups={[first, ...others]} onDone={onDone} />
      {others.length > 0 && (
        <button onClick={merge} {...shortcut("m", "Merge")}>
          Merge…
        </button>
      )}
      <button class="quiet" onClick={onDone} {...shortcut("Escape", "Select none")}>
        Cancel
      </button>
    </div>
  );
}

/** Tells the groups that no earlier version of their product has had, as far as that is known. */
function useIsNewInVersion({ product, version }: Scope): (group: Group) => boolean {
  const q = allOf(product && term("product", product), `version:<${quoted(version)} version:*`);
  const { data, isPending } = useLoad(version ? `before ${q}` : null, (signal) =>
    Promise.all(
      ["group", "product"].map((by) => get("/api/v1/breakdown", { by, q, limit: 1000 }, signal)),
    ),
  );
  const isWhole = !isPending && data?.every((each) => each.other_values === 0);
  const [groups, products] = (data ?? []).map(
    ({ values }) => new Set(values.map(({ value }) => value)),
  );
  return (group) =>
    Boolean(isWhole && products?.has(group.product ?? "") && !groups?.has(String(group.id)));
}

export function GroupTable(props: { groups: Group[]; order: Order; scope: Scope }): VNode {
  const { groups, order, scope } = props;
  const isNewInVersion = useIsNewInVersion(scope);
  // A new release has nothing to be set against.
  const hasPast = groups.some((group) => group.previous_count);
  const carried = {
    version: scope.version,
    q: scope.q,
    period: scope.period === "all" ? null : scope.period,
  };
  const [selected, setSelected] = useState<number[]>([]);
  const areAllSelected = groups.every(({ id }) => selected.includes(id));
  const toggle = (id: number): void =>
    setSelected(selected.includes(id) ? selected.filter((each) => each !== id) : [...selected, id]);
  return (
    <>
      <table class="roomy">
        <thead>
          <tr>
            {may("triage") && (
              <th class="w-check">
                <input
                  type="checkbox"
                  aria-label="Select all"
                  checked={areAllSelected}
                  onChange={() => setSelected(areAllSelected ? [] : groups.map(({ id }) => id))}
                />
              </th>
            )}
            <th>Group</th>
            <th class="w-medium from-tablet">Timeline</th>
            <SortHead by="count" current={order} class="w-count">
              Crashes
            </SortHead>
            <th class="w-count number from-tablet" title="Against the period before">
              Change
            </th>
            <SortHead by="installations" current={order} class="w-time from-tablet">
              Installations
            </SortHead>
            <SortHead by="newest" current={order} class="w-time from-desktop">
              First seen
            </SortHead>
            <SortHead by="last_seen" current={order} class="w-time from-desktop">
              Last seen
            </SortHead>
          </tr>
        </thead>
        <tbody>
          {groups.map((group) => (
            <tr key={group.id}>
              {may("triage") && (
                <td>
                  <input
                    type="checkbox"
                    aria-label={`Select group ${group.id}`}
                    checked={selected.includes(group.id)}
                    onChange={() => toggle(group.id)}
                  />
                </td>
              )}
              <td>
                <div class="headline">
                  <RowLink href={groupHref(group.id, carried)} text={group.signature} />
                  <Marks group={group} newIn={isNewInVersion(group) ? scope.version : undefined} />
                </div>
                <small class="clipped">
                  {joined(
                    " · ",
                    `#${group.id}`,
                    group.diagnosis?.replaceAll("_", " ") ?? group.signal,
                    group.product,
                    group.assignee && `assigned to ${group.assignee}`,
                  )}
                </small>
              </td>
              <td class="from-tablet">
                <Sparkline counts={group.timeline} />
              </td>
              <td class="number">
                <b>{count(group.count)}</b>
              </td>
              <td class="number from-tablet">{hasPast ? <Trend group={group} /> : <Absent />}</td>
              <td class="number from-tablet">{installationsOf(group)}</td>
              <td class="number faint from-desktop">
                <Time at={group.all_time.first_seen} />
              </td>
              <td class="number faint from-desktop">
                <Time at={group.last_seen} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <Selection
        groups={groups.filter(({ id }) => selected.includes(id))}
        onDone={() => setSelected([])}
      />
    </>
  );
}
