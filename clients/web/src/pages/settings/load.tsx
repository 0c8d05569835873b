// How busy the server is, and how full.
import type { VNode } from "preact";
import { useGet } from "../../api/load";
import { count, percent, size } from "../../model/format";
import type { Usage } from "../../model/types";
import { Bar, Panel } from "../../ui/layout";
import { Await, Caution, Empty } from "../../ui/states";
import { Facts, Time } from "../../ui/text";

const POLL = 3000;

const WORK: Record<Usage["queue"][number]["work"], string> = {
  crashes: "New crashes",
  reports: "Reports to redo",
  indexes: "Symbols to index",
  fetches: "Symbols to fetch",
  webhooks: "Webhooks",
  upkeep: "Deleting and expiry",
};

function Queue({ usage }: { usage: Usage }): VNode {
  return (
    <Panel title="Queue">
      <table>
        <thead>
          <tr>
            <th>Work</th>
            <th class="w-count number">Waiting</th>
            <th class="w-time number">Oldest</th>
          </tr>
        </thead>
        <tbody>
          {usage.queue.map(({ work, waiting, oldest }) => (
            <tr key={work}>
              <td>{WORK[work]}</td>
              <td class={waiting ? "number" : "number faint"}>{count(waiting)}</td>
              <td class="number">
                <Time at={oldest} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Panel>
  );
}

function Disk({ usage: { disk } }: { usage: Usage }): VNode {
  const taken = 1 - disk.room / (disk.size || 1);
  return (
    <Panel title="Disk" note={`${percent(taken)} of ${size(disk.size)} is taken`}>
      <div class="padded flow">
        <Caution
          text={disk.room === 0 ? "the disk is down to its reserve, so uploads are refused" : null}
        />
        <Bar share={taken} />
        <Facts
          of={[
            ["Room for more", size(disk.room)],
            ["Kept in reserve", size(disk.reserve)],
            ["Dumps and attachments", size(disk.dumps)],
            ["Symbol files", size(disk.symbols)],
            ["Catalog, with the small dumps", size(disk.catalog)],
          ]}
        />
      </div>
    </Panel>
  );
}

function Senders({ usage: { senders, quota } }: { usage: Usage }): VNode {
  return (
    <Panel
      title="Reporters, this hour"
      note={`each may send ${count(quota.crashes)} crashes and ${size(quota.size)}`}
    >
      {senders.length === 0 ? (
        <Empty title="No submit token has sent a crash" />
      ) : (
        <table>
          <thead>
            <tr>
              <th>Token</th>
              <th class="w-count number">Crashes</th>
              <th class="w-count number from-tablet">Size</th>
              <th class="w-count number">Dropped</th>
              <th class="w-count number from-tablet">Capped</th>
            </tr>
          </thead>
          <tbody>
            {senders.map((sender) => (
              <tr key={sender.token}>
                <td>{sender.token ?? "without a token"}</td>
                <td class="number">{count(sender.crashes)}</td>
                <td class="number from-tablet">{size(sender.size)}</td>
                <td class={sender.dropped ? "number danger-text" : "number"}>
                  {count(sender.dropped)}
                </td>
                <td class="number from-tablet">{count(sender.capped)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Panel>
  );
}

export function Load(): VNode {
  return (
    <Await from={useGet("/api/v1/usage", {}, () => POLL)} lines={8}>
      {(usage) => (
        <div class="flow">
          <div class="halves">
            <Queue usage={usage} />
            <Disk usage={usage} />
          </div>
          <Senders usage={usage} />
        </div>
      )}
    </Await>
  );
}
