// A list of crashes.
import type { VNode } from "preact";
import { count, counted, fullTime, joined } from "../model/format";
import { term } from "../model/query";
import type { CrashItem } from "../model/types";
import { crashHref, groupHref, searchHref } from "./router";
import { Absent, RowLink, Status, Time } from "./text";

export function crashTotal(list: { total: number; total_is_lower_bound?: boolean }): string {
  return list.total_is_lower_bound
    ? `over ${count(list.total)} crashes`
    : counted(list.total, "crash");
}

function titleOf({ state, signature, error }: CrashItem): string {
  if (state === "queued") return "Waiting to be processed";
  return state === "failed" ? `Unreadable: ${error ?? ""}` : (signature ?? "");
}

function Installation({ id }: { id: string | null }): VNode {
  if (!id) return <Absent />;
  return (
    <a class="mono subtle" href={searchHref(term("install_id", id))} title={id}>
      {id}
    </a>
  );
}

/** Of any groups. */
export function CrashTable({ crashes }: { crashes: CrashItem[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th>Crash</th>
          <th class="w-status">Group</th>
          <th class="w-medium from-tablet">Version</th>
          <th class="w-small from-desktop">Installation</th>
          <th class="w-count from-desktop">Id</th>
          <th class="w-time number from-tablet">Crashed</th>
        </tr>
      </thead>
      <tbody>
        {crashes.map((crash) => (
          <tr key={crash.id}>
            <td>
              <RowLink href={crashHref(crash.id)} text={titleOf(crash)} />
              <small class="clipped until-tablet">
                {crash.version} <Time at={crash.crashed_at} />
              </small>
            </td>
            <td class="clipped">
              {crash.group ? (
                <a href={groupHref(crash.group.id)} title={`Group ${crash.group.id}`}>
                  <Status group={crash.group} />
                </a>
              ) : (
                <Absent />
              )}
            </td>
            <td class="clipped from-tablet" title={joined(" ", crash.product, crash.version)}>
              {joined(" ", crash.product, crash.version)}
            </td>
            <td class="clipped from-desktop">
              <Installation id={crash.install_id} />
            </td>
            <td class="mono faint from-desktop">{crash.id.slice(0, 8)}</td>
            <td class="number from-tablet">
              <Time at={crash.crashed_at} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Of one group, and so without what they share. */
export function GroupCrashTable({ crashes }: { crashes: CrashItem[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th class="w-small">Crash</th>
          <th>Version</th>
          <th class="from-tablet">Installation</th>
          <th class="w-date number">Crashed, in UTC</th>
        </tr>
      </thead>
      <tbody>
        {crashes.map(({ id, version, install_id, crashed_at }) => (
          <tr key={id}>
            <td>
              <a class="mono" href={crashHref(id)} data-stop>
                {id.slice(0, 8)}
              </a>
            </td>
            <td class="clipped">{version ?? <Absent />}</td>
            <td class="clipped from-tablet">
              <Installation id={install_id} />
            </td>
            <td class="number">{fullTime(crashed_at).slice(0, 16)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
