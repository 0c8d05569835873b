// Symbol files on their way to the server, and the reports that they then mend. Both go on while
// the user moves between pages.
import { sum } from "../model/series";
import type { SymbolList } from "../model/types";
import { get, messageOf, sendFile } from "./client";
import { pause, refresh } from "./load";
import { Observable } from "./observable";

export interface Upload {
  file: File;
  /** Of its bytes, from 0 to 1. */
  sent: number;
  result?: SymbolList;
  error?: string;
}

export const uploads = new Observable<Upload[]>([]);

/** How much work the uploads have left the server; null before any was of use. */
export const mending = new Observable<number | null>(null);

const FIRST_PAUSE = 300;
const LONGEST_PAUSE = 5000;

let watcher = 0;

async function watchMending(): Promise<void> {
  const mine = ++watcher;
  for (let delay = FIRST_PAUSE; mine === watcher; delay = Math.min(2 * delay, LONGEST_PAUSE)) {
    const { queue } = await get("/api/v1/usage", {});
    const caused = queue.filter(({ work }) => work === "reports" || work === "indexes");
    mending.value = sum(caused.map(({ waiting }) => waiting));
    refresh();
    if (mending.value === 0) return;
    await pause(delay);
  }
}

async function transfer(file: File): Promise<void> {
  const update = (change: Partial<Upload>): void => {
    uploads.value = uploads.value.map((each) =>
      each.file === file ? { ...each, ...change } : each,
    );
  };
  try {
    const input = { name: file.name };
    update({ result: await sendFile("/api/v1/symbols", input, file, (sent) => update({ sent })) });
    watchMending().catch(() => (mending.value = null));
  } catch (error) {
    update({ error: messageOf(error) });
  }
}

export const isUnderWay = ({ result, error }: Upload): boolean => !result && !error;

let line = Promise.resolve();

/** One at a time, so that the browser has connections left for the page. */
export function uploadSymbols(files: File[]): void {
  const underWay = uploads.value.some(isUnderWay);
  if (!underWay) mending.value = null;
  uploads.value = [...(underWay ? uploads.value : []), ...files.map((file) => ({ file, sent: 0 }))];
  for (const file of files) line = line.then(() => transfer(file));
}

addEventListener("beforeunload", (event) => {
  if (uploads.value.some(isUnderWay)) event.preventDefault();
});
