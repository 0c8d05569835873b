// How the latest uploads of symbols went, and how far the reports have mended.
import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import { useObserved } from "../api/observable";
import { type Upload, isUnderWay, mending, uploadSymbols, uploads } from "../api/uploads";
import { count, counted, percent } from "../model/format";
import type { SymbolFile, Wanted } from "../model/types";
import { Icon } from "./icon";
import { usePortion } from "./layout";
import { usePlace } from "./router";
import { sentence } from "./text";

const GIFTS = [
  ["has_unwind_tables", "unwind tables"],
  ["has_names", "names"],
  ["has_lines", "lines"],
  ["has_inlines", "inlines"],
] as const;

/** What a file gives, with what it does not struck out. */
export function Gifts({ file }: { file: SymbolFile }): VNode {
  return (
    <span class="badges">
      {GIFTS.map(([key, name]) =>
        file[key] ? (
          <span class="badge resolved">{name}</span>
        ) : (
          <span class="badge lacking">no {name}</span>
        ),
      )}
    </span>
  );
}

export function Advice({ file }: { file: SymbolFile }): VNode {
  return (
    <>
      {[...file.warnings, ...file.advice].map((text) => (
        <small>{sentence(text)}</small>
      ))}
    </>
  );
}

/** So that the wrong file does not pass for a success. */
function Use({ files, wanted }: { files: SymbolFile[]; wanted: Wanted[] }): VNode {
  const met = wanted.filter(({ debug_id: id, name }) =>
    files.some((file) => (id ? file.debug_id === id : file.name === name)),
  );
  const namesake = wanted.find(({ name }) => files.some((file) => file.name === name));
  if (met.length > 0)
    return (
      <span class="good-text line">
        {met
          .slice(0, 3)
          .map(({ name, crashes }) => `${counted(crashes, "crash")} lacked ${name}. `)}
      </span>
    );
  return namesake ? (
    <span class="danger-text line">
      Crashes lack another build of {namesake.name}: {namesake.code_id ?? namesake.debug_id}
    </span>
  ) : (
    <span class="line">This was not among the missing files.</span>
  );
}

function Outcome({ upload: { sent, result, error, wanted } }: { upload: Upload }): VNode {
  if (error) return <span class="danger-text">{sentence(error)}</span>;
  if (!result)
    return (
      <span class="faint">{sent === 1 ? "Indexing…" : sent ? percent(sent) : "Waiting…"}</span>
    );
  const { items, refused = [] } = result;
  const [only] = items;
  return (
    <span>
      {wanted && <Use files={items} wanted={wanted} />}
      {only && items.length === 1 ? <Gifts file={only} /> : counted(items.length, "symbol file")}
      {only && items.length === 1 && <Advice file={only} />}
      {refused.slice(0, 5).map(({ path, detail }) => (
        <small>
          Left out {path}: {detail}
        </small>
      ))}
      {refused.length > 5 && <small>Left out {count(refused.length - 5)} more.</small>}
    </span>
  );
}

let startedOn: number | undefined;

/** Returns the function that starts an upload from the page in sight. */
export function useUpload(): (files: File[]) => void {
  const { visit } = usePlace();
  return useCallback(
    (files) => {
      startedOn = visit;
      uploadSymbols(files);
    },
    [visit],
  );
}

/** It shows on the page that they were started from, and on the one that is `theirHome`. */
export function UploadList({ theirHome }: { theirHome?: boolean }): VNode | null {
  const { visit } = usePlace();
  const all = useObserved(uploads);
  const waiting = useObserved(mending);
  const [shown, more] = usePortion(all, 20);
  const left = all.filter(isUnderWay).length;
  if (all.length === 0 || !(theirHome || visit === startedOn)) return null;
  return (
    <div class="uploads">
      <ul aria-label="Uploads">
        {shown.map((upload) => (
          <li>
            <code>{upload.file.name}</code>
            <Outcome upload={upload} />
          </li>
        ))}
      </ul>
      {more}
      <p role="status">
        {left > 0 || waiting ? <span class="spinner" /> : waiting === 0 && <Icon name="check" />}
        {left > 0
          ? `Uploading ${counted(left, "file")}…`
          : waiting
            ? `Mending reports: ${count(waiting)} waiting…`
            : waiting === 0 && "Every report is up to date."}
        {left === 0 && (
          <button class="quiet" onClick={() => (uploads.value = [])}>
            Clear
          </button>
        )}
      </p>
    </div>
  );
}
