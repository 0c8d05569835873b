// Makes sense of what is pasted into the search box from a ticket or a chat.

const UUID = /\b[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\b/gi;
const EMAIL = /[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+/g;
const LONE_ID = /^(?:id:|crash ?id[:=]\s*|\S*\/)?(?:bp-)?[\da-f][\da-f-]{5,35}(?:[?#/]\S*)?$/i;
const GROUP = /^(?:#|group #?|\S*\/groups\/)(\d{1,15})(?:[?#/]\S*)?$/i;
const WRAPPING = /^[\s\p{Cf}"'`“”<({[]+|[\s\p{Cf}"'`“”>)}\].,]{1,20}$/gu;

const unwrapped = (text: string): string => text.replace(WRAPPING, "");

/** What could identify a crash or a customer. */
export function idsIn(text: string): string[] {
  const passage = text.slice(0, 10_000);
  return [...new Set([...(passage.match(UUID) ?? []), ...(passage.match(EMAIL) ?? [])])];
}

/** Whether it can only be meant as the id of one crash. */
export const namesOneCrash = (text: string): boolean => LONE_ID.test(unwrapped(text));

/** "#11", "Group 11", or a link to it. */
export function groupNamedBy(text: string): number | null {
  const id = GROUP.exec(unwrapped(text))?.[1];
  return id ? Number(id) : null;
}

/** For a passage that found nothing: the id in it, unless it has several or is a query after all. */
export function loneIdIn(text: string): string | null {
  const [id, another] = new Set(text.match(UUID));
  const isQuery = /(?:^|\s)(?:-\S|[a-z][\w.]*:[^\s/:])/i.test(text);
  return id && !another && !isQuery && id !== text ? id : null;
}
