// Numbers and times, as people read them. Times are in UTC, as the query language's are.

const LOCALE = "en-US";
const whole = new Intl.NumberFormat(LOCALE);
const compact = new Intl.NumberFormat(LOCALE, { notation: "compact" });

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const count = (n: number): string => whole.format(n);
export const shortCount = (n: number): string => compact.format(n);

/** "1 crash", "1,204 crashes" */
export function counted(n: number, noun: string): string {
  return `${count(n)} ${noun}${n === 1 ? "" : /(sh|x)$/.test(noun) ? "es" : "s"}`;
}

/** Only none is 0%, and only all is 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.005) return "<1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return `${count(Math.round(100 * share))}%`;
}

export function size(bytes: number): string {
  const units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power] ?? ""}`;
}

export const secondsOf = (time: string): number => Date.parse(time) / 1000;

/** "2026-01-31T12:00:00Z" */
export const isoTime = (seconds: number): string =>
  new Date(1000 * seconds).toISOString().replace(/\.\d+/, "");

/** "2026-01-31 12:00:00 UTC" */
export const fullTime = (time: string): string => time.replace("T", " ").replace("Z", " UTC");

/** "5 min ago"; and past a month, the date. */
export function age(time: string, now = Date.now() / 1000): string {
  const seconds = now - secondsOf(time);
  if (seconds < -5 * MINUTE || seconds >= 31 * DAY) return time.slice(0, 10);
  if (seconds < MINUTE) return "just now";
  if (seconds < HOUR) return `${Math.floor(seconds / MINUTE)} min ago`;
  if (seconds < 2 * DAY) return `${Math.floor(seconds / HOUR)} h ago`;
  return `${Math.floor(seconds / DAY)} days ago`;
}

/** Without the zeros that pad it to a word. */
export const shortAddress = (address: string): string => address.replace(/^0x0+(?=.)/, "0x");

/** Those of the parts that there are. */
export const joined = (
  separator: string,
  ...parts: (string | null | undefined | false)[]
): string => parts.filter(Boolean).join(separator);

/** "250 ms", "4.2 s", "3 min" */
export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(1000 * seconds)} ms`;
  if (seconds < 2 * MINUTE) return `${seconds.toFixed(1)} s`;
  return seconds < 2 * HOUR
    ? `${Math.round(seconds / MINUTE)} min`
    : `${count(Math.round(seconds / HOUR))} h`;
}
