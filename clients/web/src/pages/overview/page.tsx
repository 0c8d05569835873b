// Crashes over time, and the groups that they fall in.
import type { VNode } from "preact";
import { get } from "../../api/client";
import { useGet, useLoad } from "../../api/load";
import { count, counted } from "../../model/format";
import { type Scope, allOf, partition, readScope, scopeQuery, term } from "../../model/query";
import { MAX_NAMED_LAYERS, sum } from "../../model/series";
import { Chart, type Series } from "../../ui/chart";
import { Panel, type Tab, Tabs, useTab } from "../../ui/layout";
import { Paged, useCursor } from "../../ui/paged";
import { href, hrefWith, searchHref, usePlace, useRedirect, useTitle } from "../../ui/router";
import { ScopeBar } from "../../ui/scope-bar";
import { Await, Caution, Empty, Failure, isMistakeInQuery } from "../../ui/states";
import { GroupTable, ORDERS } from "./groups";

const USUAL_PERIOD = "14d";

const ANY_STATUS: Tab = { id: "all", label: "All" };
const STATUSES: [Tab, ...Tab[]] = [
  { id: "open", label: "Open" },
  { id: "regressed", label: "Regressed" },
  { id: "resolved", label: "Resolved" },
  { id: "ignored", label: "Ignored" },
  ANY_STATUS,
];

/** By product if there are several, since their versions have nothing to do with each other. */
async function loadSeries(q: string, signal: AbortSignal): Promise<Series> {
  const timeline = await get("/api/v1/timeline", { q }, signal);
  const { values } = await get(
    "/api/v1/breakdown",
    { by: "product", q, limit: MAX_NAMED_LAYERS },
    signal,
  );
  if (values.length < 2) return timeline;
  const lineOf = async ({ value }: { value: string }): Promise<[string, number[]]> => {
    const own = await get("/api/v1/timeline", { q: allOf(q, term("product", value)) }, signal);
    return [value, own.counts];
  };
  return { ...timeline, products: await Promise.all(values.map(lineOf)) };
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
  const chosen = useTab(STATUSES, "status");
  // A status that was typed outranks the one that nobody chose.
  const [typedStatus, typedRest] = partition(scope.q, "status");
  const status = typedStatus && !params.has("status") ? ANY_STATUS : chosen;
  const order = ORDERS.find((each) => each === params.get("sort")) ?? "count";
  const q = scopeQuery(scope);

  const timeline = useLoad(`series of ${q}`, (signal) => loadSeries(q, signal));
  const groups = useGet("/api/v1/groups", {
    q: allOf(q, status !== ANY_STATUS && term("status", status.id)),
    sort: order,
    cursor: useCursor(),
  });
  const total = timeline.data && counted(sum(timeline.data.counts), "crash");
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <ScopeBar scope={scope} error={timeline.error} />
      {timeline.error && (isMistakeInQuery(timeline.error) || groups.error) ? (
        <Failure error={timeline.error} />
      ) : (
        <>
          <Caution text={timeline.data?.warning} />
          <Panel
            title="Crashes over time"
            note={
              total && (
                <>
                  <a href={searchHref(q)}>{total}</a>
                  {!typedStatus && " of any status"}
                </>
              )
            }
          >
            <Await from={timeline} lines={6}>
              {(data) => <Chart timeline={data} />}
            </Await>
          </Panel>
          <Panel
            title="Groups"
            note={groups.data && count(groups.data.total)}
            tools={
              <Tabs
                label="Status"
                tabs={STATUSES}
                param="status"
                current={status}
                changes={{ q: typedRest }}
              />
            }
          >
            <Paged from={groups} lines={8} empty={<NoGroups scope={scope} status={status} />}>
              {(items) => <GroupTable groups={items} order={order} scope={scope} />}
            </Paged>
          </Panel>
        </>
      )}
    </>
  );
}
