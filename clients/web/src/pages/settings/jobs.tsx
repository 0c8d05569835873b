// Reprocessing and deletions, under way and past.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { send } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { count, counted } from "../../model/format";
import type { Job } from "../../model/types";
import { Bar, Panel } from "../../ui/layout";
import { perform } from "../../ui/notices";
import { Paged, useCursor } from "../../ui/paged";
import { outcomeOf } from "../../ui/reprocess";
import { Await, Empty } from "../../ui/states";
import { Time } from "../../ui/text";

const POLL_WHILE_BUSY = 1000;
const POLL_WHILE_IDLE = 10_000;

function Moves({ id }: { id: number }): VNode {
  return (
    <Await from={useGet("/api/v1/jobs/{id}", { id })} lines={1}>
      {({ moves }) =>
        moves?.map(({ from, to, count: crashes }) => (
          <small class="mono">
            {count(crashes)} from {from} to {to}
          </small>
        ))
      }
    </Await>
  );
}

function JobItem({ job }: { job: Job }): VNode {
  const [showsMoves, setShowsMoves] = useState(false);
  const mayCancel = job.state === "running" && may(job.kind === "delete" ? "delete" : "triage");
  return (
    <li>
      <div class="headline">
        <b>
          {job.kind === "delete" ? "Delete" : "Reprocess"} {counted(job.total, "crash")}
        </b>
        <code class="clipped faint">{job.query}</code>
        {job.dry_run && <span class="badge">dry run</span>}
        <span
          class={`badge trailing ${job.state === "done" ? "resolved" : job.ended ? "" : "new"}`}
        >
          {job.state}
        </span>
        {mayCancel && (
          <button
            aria-label={`Cancel job ${job.id}`}
            onClick={() => perform(send("post", "/api/v1/jobs/{id}/cancel", { id: job.id }))}
          >
            Cancel
          </button>
        )}
      </div>
      {!job.ended && <Bar share={job.done / (job.total || 1)} />}
      <small>
        Job {job.id} · {job.actor && `${job.actor} · `}
        <Time at={job.created} /> · {outcomeOf(job)}
      </small>
      {Boolean(job.moved) && (
        <details onToggle={({ currentTarget }) => setShowsMoves(currentTarget.open)}>
          <summary>{count(job.moved ?? 0)} moved to another signature</summary>
          {showsMoves && <Moves id={job.id} />}
        </details>
      )}
    </li>
  );
}

export function Jobs(): VNode {
  const jobs = useGet("/api/v1/jobs", { cursor: useCursor() }, ({ items }) =>
    items.every(({ ended }) => ended) ? POLL_WHILE_IDLE : POLL_WHILE_BUSY,
  );
  return (
    <Panel title="Jobs" note={jobs.data && count(jobs.data.total)}>
      <Paged
        from={jobs}
        empty={
          <Empty title="No job has been run">
            <p>Reprocessing and deleting crashes show here.</p>
          </Empty>
        }
      >
        {(items) => (
          <ul class="lines">
            {items.map((job) => (
              <JobItem key={job.id} job={job} />
            ))}
          </ul>
        )}
      </Paged>
    </Panel>
  );
}
