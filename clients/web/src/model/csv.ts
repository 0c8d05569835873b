// Crashes for a spreadsheet, with the columns that a list of them has.
import { statusOf } from "./ticket";
import type { CrashItem } from "./types";

const COLUMNS: Record<string, (crash: CrashItem) => string | number | null | undefined> = {
  id: (crash) => crash.id,
  crashed_at: (crash) => crash.crashed_at,
  product: (crash) => crash.product,
  version: (crash) => crash.version,
  install_id: (crash) => crash.install_id,
  group: (crash) => crash.group?.id,
  status: (crash) => crash.group && statusOf(crash.group),
  fixed_in: (crash) => crash.group?.fixed_in,
  signature: (crash) => crash.signature,
};

/** What a spreadsheet would take for a formula gets a ' before it. */
function cell(value: string | number | null | undefined): string {
  const text = String(value ?? "").replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'");
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const CSV_HEAD = `${Object.keys(COLUMNS).join()}\r\n`;

export function csvLine(crash: CrashItem): string {
  const cells = Object.values(COLUMNS).map((read) => cell(read(crash)));
  return `${cells.join()}\r\n`;
}
