// Symbol files on their way to the server, and the reports that they then mend. Both go on while
// the user moves between pages.
import { sum } from "../model/series";
import type { SymbolList, Wanted } from "../model/types";
import { get, mayPass, messageOf, sendFile } from "./client";
import { pause, refresh } from "./load";
import { Observable } from "./observable";

export interface Upload {
  file: File;
  /** Of its bytes, from 0 to 1. */
  sent: number;
  result?: SymbolList;
  error?: string;
  /** What crashes lacked until it came. */
  wanted?: Wanted[];
}

export const uploads = new Observable<Upload[]>([]);

/** How much work the uploads have left the server; null before any was of use. */
export const mending = new Observable<number | null>(null);

const FIRST_PAUSE = 300;
const LONGEST_PAUSE = 3000;

export const isUnderWay = ({ result, error }: Upload): boolean => !result && !error;

let isWatching = false;

/** Null while the server does not answer. */
async function countWaiting(): Promise<number | null> {
  try {
    const { queue } = await get("/api/v1/usage", {});
    const caused = queue.filter(({ work }) => work === "reports" || work === "indexes");
    return sum(caused.map(({ waiting }) => waiting));
  } catch (error) {
    if (mayPass(error)) return null;
    throw error;
  }
}

async function watchMending(): Promise<void> {
  for (let delay = FIRST_PAUSE; ; delay = Math.min(2 * delay, LONGEST_PAUSE)) {
    const before = uploads.value;
    const waiting = await countWaiting();
    const isDone = waiting === 0 && uploads.value === before && !before.some(isUnderWay);
    if (waiting || isDone) mending.value = waiting;
    refresh();
    if (isDone) return;
    await pause(delay);
  }
}

async function transfer(file: File, wanted: Wanted[] | undefined): Promise<void> {
  const update = (change: Partial<Upload>): void => {
    uploads.value = uploads.value.map((each) =>
      each.file === file ? { ...each, ...change } : each,
    );
  };
  try {
    const input = { name: file.name };
    const result = await sendFile("/api/v1/symbols", input, file, (sent) => update({ sent }));
    update({ result, wanted });
  } catch (error) {
    update({ error: messageOf(error) });
    return;
  }
  if (isWatching) return;
  isWatching = true;
  void watchMending()
    .catch(() => (mending.value = null))
    .finally(() => (isWatching = false));
}

let line = Promise.resolve();

/** One at a time, so that the browser has connections left for the page. */
export function uploadSymbols(files: File[]): void {
  const underWay = uploads.value.some(isUnderWay);
  if (!underWay) mending.value = null;
  uploads.value = [...(underWay ? uploads.value : []), ...files.map((file) => ({ file, sent: 0 }))];
  line = line.then(async () => {
    const missing = await get("/api/v1/symbols/missing", { limit: 1000 }).catch(() => null);
    for (const file of files) await transfer(file, missing?.items);
  });
}

addEventListener("beforeunload", (event) => {
  if (uploads.value.some(isUnderWay)) event.preventDefault();
});
