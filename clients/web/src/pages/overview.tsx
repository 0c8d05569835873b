// Crashes over time, and the groups that they fall in.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useGet } from "../api/load";
import { may } from "../api/session";
import { count, counted, joined, percent } from "../model/format";
import { type Scope, allOf, readScope, scopeQuery, term } from "../model/query";
import { sum } from "../model/series";
import type { Group } from "../model/types";
import { Chart, Sparkline } from "../ui/chart";
import { ask } from "../ui/forms";
import { shortcut } from "../ui/keys";
import { Pager, Panel, type Tab, Tabs, useCursor, useTab } from "../ui/layout";
import {
  type Params,
  groupHref,
  href,
  hrefWith,
  searchHref,
  usePlace,
  useRedirect,
  useTitle,
} from "../ui/router";
import { ScopeBar } from "../ui/scope-bar";
import { Await, Caution, Empty, Failure, isMistakeInQuery } from "../ui/states";
import { Absent, Marks, Time, installationsOf } from "../ui/text";
import { TriageButtons, mergeGroups } from "../ui/triage";

const USUAL_PERIOD = "14d";
const NOTABLE_CHANGE = 1.5;
const NOTABLE_CRASHES = 5;

const STATUSES: [Tab, ...Tab[]] = [
  { id: "open", label: "Open" },
  { id: "regressed", label: "Regressed" },
  { id: "resolved", label: "Resolved" },
  { id: "ignored", label: "Ignored" },
  { id: "all", label: "All" },
];

const ORDERS = ["count", "installations", "newest", "last_seen"] as const;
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
        <p>
          They will be counted as one, with the name and status of the largest,{" "}
          <code>{first.signature}</code>. Its page can undo that.
        </p>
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

function GroupTable(props: { groups: Group[]; order: Order; carried: Params }): VNode {
  const { groups, order, carried } = props;
  const [selected, setSelected] = useState<number[]>([]);
  const toggle = (id: number): void =>
    setSelected(selected.includes(id) ? selected.filter((each) => each !== id) : [...selected, id]);
  return (
    <>
      <table class="roomy">
        <thead>
          <tr>
            {may("triage") && (
              <th class="w-check">
                <span class="unseen">Selected</span>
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
                  <a
                    class="title clipped"
                    href={groupHref(group.id, carried)}
                    title={group.signature}
                    data-stop
                  >
                    {group.signature}
                  </a>
                  <Marks group={group} />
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
              <td class="number from-tablet">
                <Trend group={group} />
              </td>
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

/** A server that has never had a crash shows how to send one. */
function NoGroups({ scope, status }: { scope: Scope; status: Tab }): VNode {
  const crashes = useGet("/api/v1/crashes", { limit: 1 });
  const groups = useGet("/api/v1/groups", { limit: 1 });
  const isBare = [crashes, groups].every(({ data, isPending }) => !isPending && data?.total === 0);
  useRedirect(isBare ? href("setup") : null);
  return (
    <Empty title={`No ${status.id === "all" ? "" : status.id} groups have crashes here`}>
      {(scope.period !== "all" || status.id !== "all") && (
        <a class="button" href={hrefWith({ period: "all", status: "all" })}>
          Show every group, of all time
        </a>
      )}
    </Empty>
  );
}

export function OverviewPage(): VNode {
  useTitle("Overview");
  const { params } = usePlace();
  const scope = readScope(params, USUAL_PERIOD);
  const status = useTab(STATUSES, "status");
  const order = ORDERS.find((each) => each === params.get("sort")) ?? "count";
  const q = scopeQuery(scope);
  // A status that was typed outranks the one that nobody chose.
  const isAnyStatus = status.id === "all" || (!params.has("status") && /\bstatus:/i.test(scope.q));
  const timeline = useGet("/api/v1/timeline", { q });
  const groups = useGet("/api/v1/groups", {
    q: allOf(q, !isAnyStatus && term("status", status.id)),
    sort: order,
    cursor: useCursor(),
  });
  const total = timeline.data && counted(sum(timeline.data.counts), "crash");
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <ScopeBar
        scope={scope}
        versionsOf={allOf(scope.product && term("product", scope.product))}
        offersProducts
        error={timeline.error}
      />
      {timeline.error && (isMistakeInQuery(timeline.error) || groups.error) ? (
        <Failure error={timeline.error} />
      ) : (
        <>
          <Caution text={timeline.data?.warning} />
          <Panel title="Crashes over time" note={total && <a href={searchHref(q)}>{total}</a>}>
            <Await from={timeline} lines={6}>
              {(data) => <Chart timeline={data} />}
            </Await>
          </Panel>
          <Panel
            title="Groups"
            note={groups.data && count(groups.data.total)}
            tools={<Tabs label="Status" tabs={STATUSES} param="status" />}
          >
            <Await from={groups} lines={8}>
              {({ items, next }) =>
                items.length === 0 ? (
                  <NoGroups scope={scope} status={status} />
                ) : (
                  <>
                    <GroupTable
                      groups={items}
                      order={order}
                      carried={{ version: scope.version, q: scope.q, period: params.get("period") }}
                    />
                    <Pager next={next} />
                  </>
                )
              }
            </Await>
          </Panel>
        </>
      )}
    </>
  );
}
