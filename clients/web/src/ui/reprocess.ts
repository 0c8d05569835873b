import { get, send } from "../api/client";
import { pause } from "../api/load";
import { count, counted, joined } from "../model/format";
import type { Job } from "../model/types";
import { notify, perform } from "./notices";

/** "310 changed, 894 unchanged" */
export function outcomeOf(job: Job): string {
  const kinds = ["erased", "changed", "unchanged", "skipped", "failed"] as const;
  const counts = kinds.map((kind) => (job[kind] ? `${count(job[kind])} ${kind}` : null));
  return joined(", ", ...counts) || "nothing done";
}

async function follow(job: Job): Promise<void> {
  for (let delay = 200; !job.ended; delay = Math.min(2 * delay, 5000)) {
    await pause(delay);
    job = await get("/api/v1/jobs/{id}", { id: job.id });
  }
  notify(`Reprocessed: ${outcomeOf(job)}.`, job.failed || job.skipped ? "caution" : "done");
}

/** A notice says how it went, once it has ended. */
export async function startReprocessing(q: string): Promise<void> {
  const job = await send("post", "/api/v1/reprocess", {}, { q });
  notify(`Reprocessing ${counted(job.total, "crash")}…`);
  perform(follow(job));
}
