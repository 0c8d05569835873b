// One bug: how often, for whom, where in the code, and what has been done about it.
import type { VNode } from "preact";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { count, joined, percent } from "../../model/format";
import { allOf, readScope, scopeQuery } from "../../model/query";
import { faultOf, statusOf } from "../../model/ticket";
import type { GroupPage as Group } from "../../model/types";
import { Chart } from "../../ui/chart";
import { GroupCrashTable, crashTotal } from "../../ui/crash-table";
import { shortcut } from "../../ui/keys";
import { Panel } from "../../ui/layout";
import {
  crashHref,
  groupHref,
  hrefWith,
  searchHref,
  usePlace,
  useRedirect,
  useTitle,
} from "../../ui/router";
import { ScopeBar } from "../../ui/scope-bar";
import { Mend } from "../../ui/stack/mend";
import { FoldSwitch, Stack } from "../../ui/stack/stack";
import { Await, Caution, Empty, isMistakeInQuery } from "../../ui/states";
import { Facts, Marks, OutsideLink, Status, Time, installationsOf } from "../../ui/text";
import { Actions, Members } from "./actions";
import { Activity } from "./activity";
import { Breakdowns } from "./breakdowns";

const LATEST_CRASHES = 10;

function Heading({ group }: { group: Group }): VNode {
  return (
    <header class="heading">
      <div>
        <p class="kicker">{joined(" · ", `Group ${group.id}`, group.product)}</p>
        <h1 class="mono clamped" title={group.signature}>
          {group.signature}
        </h1>
        <p class="strip">
          {statusOf(group) === "open" && <Status group={group} />}
          <Marks group={group} />
          {statusOf(group) === "regressed" && (
            <span>
              <Time at={group.regressed_at} />
              {group.fixed_in && `, though it was fixed in ${group.fixed_in}`}
            </span>
          )}
          {group.assignee && (
            <span>
              Assigned to <b>{group.assignee}</b>
            </span>
          )}
          {group.link && (
            <span class="clipped">
              <OutsideLink url={group.link}>{group.link.replace(/^https:\/\//, "")}</OutsideLink>
            </span>
          )}
        </p>
      </div>
      {may("triage") && <Actions group={group} />}
    </header>
  );
}

function Figures({ group }: { group: Group }): VNode {
  const { count: matching, all_time: all } = group;
  const crashes = (
    <>
      {count(matching)} {matching < all.count && <small>of {count(all.count)}</small>}
    </>
  );
  return (
    <Facts
      class="figures"
      of={[
        ["Crashes", crashes],
        ["Installations", installationsOf(group)],
        ["First seen", <Time at={all.first_seen} />],
        ["Last seen", <Time at={group.last_seen} />],
        [
          "Counted, not kept",
          group.dropped + group.expired > 0 && count(group.dropped + group.expired),
        ],
      ]}
    />
  );
}

function TypicalStack({ group, id }: { group: Group; id: string }): VNode {
  const loaded = useGet("/api/v1/crashes/{id}", { id });
  const kept = group.count - group.dropped - group.expired;
  return (
    <>
      <Panel
        title="Typical stack"
        note={kept > 1 && `${percent(group.typical_count / kept)} of these crashes`}
        tools={
          <>
            <FoldSwitch />
            <a class="button" href={crashHref(id)} {...shortcut("c", "Open this crash")}>
              Open this crash
            </a>
          </>
        }
      >
        <Await from={loaded}>
          {(crash) => (
            <>
              <div class="diagnosis">
                <p>
                  <b>{crash.diagnosis?.summary ?? crash.error}</b>{" "}
                  <code class="faint">{faultOf(crash)}</code>
                </p>
                {crash.diagnosis?.message && <pre class="message">{crash.diagnosis.message}</pre>}
              </div>
              {crash.crashing_thread && (
                <Stack key={crash.id} crash={crash} thread={crash.crashing_thread} />
              )}
            </>
          )}
        </Await>
      </Panel>
      <Mend crash={loaded.data} />
    </>
  );
}

function LatestCrashes({ q, isNarrowed }: { q: string; isNarrowed: boolean }): VNode {
  const crashes = useGet("/api/v1/crashes", { q, limit: LATEST_CRASHES });
  const { data } = crashes;
  return (
    <Panel
      title="Latest crashes"
      isLast
      tools={data && data.total > 0 && <a href={searchHref(q)}>Search {crashTotal(data)}</a>}
    >
      <Await from={crashes}>
        {({ items }) =>
          items.length > 0 ? (
            <GroupCrashTable crashes={items} />
          ) : (
            <Empty title="No crash matches">
              {isNarrowed ? (
                <a class="button" href={hrefWith({ q: null, version: null, period: null })}>
                  Show all of this group
                </a>
              ) : (
                <p>Its crashes were only counted, have expired or were deleted.</p>
              )}
            </Empty>
          )
        }
      </Await>
    </Panel>
  );
}

export function GroupPage({ id }: { id: string }): VNode {
  const { params } = usePlace();
  const scope = readScope(params, "all");
  const q = scopeQuery(scope);
  const asked = id as unknown as number; // the server explains one that is no number
  const loaded = useGet("/api/v1/groups/{id}", { id: asked, q });
  // A slip in the filter must not take the box away that it is corrected in.
  const whole = useGet(
    "/api/v1/groups/{id}",
    isMistakeInQuery(loaded.error) ? { id: asked } : null,
  );
  const group = loaded.data ?? whole.data;
  useTitle(group?.signature ?? `Group ${id}`);
  useRedirect(
    group && String(group.id) !== id ? groupHref(group.id, Object.fromEntries(params)) : null,
  );
  return (
    <>
      {group && <Heading group={group} />}
      {group && <ScopeBar scope={scope} group={group} error={loaded.error} />}
      <Await from={loaded} lines={12}>
        {(data) => (
          <div class="columns">
            <div>
              <Caution text={data.warning} />
              <section class="panel" aria-label="Timeline">
                <Figures group={data} />
                <Chart timeline={data.timeline} />
              </section>
              {data.typical_crash && <TypicalStack group={data} id={data.typical_crash} />}
              <LatestCrashes isNarrowed={q !== ""} q={allOf(q, `group:${data.id}`)} />
            </div>
            <div>
              <Breakdowns group={data} scope={scope} />
              <Members group={data} />
              <Activity id={data.id} />
            </div>
          </div>
        )}
      </Await>
    </>
  );
}
