// Gathers the crashes that a query matches into one file. It is held in the browser's memory, so
// larger exports are left to the command line.
import { CSV_HEAD, csvLine } from "../model/csv";
import type { CrashItem } from "../model/types";
import { ApiError, get } from "./client";

export interface Format {
  extension: string;
  about: string;
  limit: number;
  pageSize: number;
  head: string;
  lineOf: (crash: CrashItem, signal: AbortSignal) => string | Promise<string>;
}

async function reportLine({ id }: CrashItem, signal: AbortSignal): Promise<string> {
  try {
    return `${JSON.stringify(await get("/api/v1/crashes/{id}", { id }, signal))}\n`;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return ""; // deleted meanwhile
    throw error;
  }
}

export const FORMATS: Format[] = [
  {
    extension: "csv",
    about: "CSV: a row for each crash, for a spreadsheet",
    limit: 100_000,
    pageSize: 1000,
    head: CSV_HEAD,
    lineOf: csvLine,
  },
  {
    extension: "jsonl",
    about: "JSON lines: each crash's whole report",
    limit: 2000,
    pageSize: 50,
    head: "",
    lineOf: reportLine,
  },
];

export async function gather(
  q: string,
  format: Format,
  signal: AbortSignal,
  onProgress: (crashes: number) => void,
): Promise<Blob> {
  const pieces = [new Blob([format.head])];
  let cursor: string | undefined;
  for (let done = 0; done < format.limit; done += format.pageSize) {
    const page = await get("/api/v1/crashes", { q, cursor, limit: format.pageSize }, signal);
    const lines = await Promise.all(page.items.map(async (crash) => format.lineOf(crash, signal)));
    pieces.push(new Blob(lines));
    onProgress(done + lines.length);
    if (!page.next) break;
    cursor = page.next;
  }
  return new Blob(pieces);
}
