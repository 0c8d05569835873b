// A C++ name can run to thousands of characters, of which a reader wants a dozen.

export interface NamePart {
  text: string;
  /** Template arguments or parameters. */
  isDetail: boolean;
}

const LONG_NAME = 72;
const MAX_BRIEF_NAME = 240;
const MAX_PARTS = 24;
// Brackets that are part of the name itself.
const NOT_A_BRACKET = /operator ?(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|\(anonymous namespace\)|->/y;

/** Tells a function's own name from what its brackets hold. */
export function nameParts(name: string): NamePart[] {
  const parts: NamePart[] = [];
  let start = 0;
  let depth = 0;
  const cut = (end: number, isDetail: boolean): void => {
    if (end > start) parts.push({ text: name.slice(start, end), isDetail });
    start = end;
  };
  for (let at = 0; at < name.length; at++) {
    NOT_A_BRACKET.lastIndex = at;
    const character = name.charAt(at);
    if (NOT_A_BRACKET.test(name)) {
      at = NOT_A_BRACKET.lastIndex - 1;
    } else if ("<(".includes(character)) {
      // Rust's <T as Trait>::method and Go's pkg.(*T).Method name the type in brackets.
      if (depth === 0 && (at === 0 || ". ".includes(name.charAt(at - 1)))) continue;
      if (depth++ === 0) cut(at, false);
    } else if (">)".includes(character) && depth > 0 && --depth === 0) {
      cut(at + 1, true);
    }
  }
  cut(name.length, depth > 0); // the server cuts a name at 4 KiB
  return parts;
}

/** The same, but in a long name the longer brackets hold only an ellipsis. */
export function briefNameParts(name: string): NamePart[] {
  const brief: NamePart[] = [];
  let room = MAX_BRIEF_NAME;
  for (const { text, isDetail } of nameParts(name)) {
    const isElided = isDetail && name.length > LONG_NAME && text.length > 16;
    const shown = !isElided ? text : text.startsWith("<") ? "<…>" : "(…)";
    if (shown.length > room || brief.length === MAX_PARTS)
      return [...brief, { text: `${shown.slice(0, room)}…`, isDetail }];
    brief.push({ text: shown, isDetail });
    room -= shown.length;
  }
  return brief;
}

export const briefName = (name: string): string =>
  briefNameParts(name)
    .map(({ text }) => text)
    .join("");

/** The end of a path, which is the part that tells files apart. */
export function briefPath(path: string): string {
  const parts = path.split(/[/\\]/);
  return parts.length > 3 ? `…/${parts.slice(-2).join("/")}` : path;
}
