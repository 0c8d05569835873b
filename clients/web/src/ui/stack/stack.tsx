// One thread's stack, why it ends where it does, and which files would make it better.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useGet } from "../../api/load";
import { sourceUrl } from "../../model/source-link";
import {
  type Call,
  type Remedy,
  foldSystem,
  remediesFor,
  stackRows,
  whyCut,
} from "../../model/stack";
import type { Crash, Thread } from "../../model/types";
import { shortcut } from "../keys";
import { hrefWith, redirect, usePlace } from "../router";
import { Empty } from "../states";
import { Rows } from "./calls";

const MAX_REMEDIES = 5;

const GIVES: Record<Remedy["gives"], string> = {
  "the rest": "could continue the stack",
  callers: "would replace the guesses with its true callers",
  names: "would name its frames",
};

const useIsUnfolded = (): boolean => usePlace().params.get("frames") === "all";

export function FoldSwitch(): VNode {
  const isUnfolded = useIsUnfolded();
  return (
    <button
      aria-pressed={isUnfolded}
      onClick={() => redirect(hrefWith({ frames: isUnfolded ? null : "all" }))}
      {...shortcut("e", "Show every frame")}
    >
      Every frame
    </button>
  );
}

function RemedyItem({ remedy: { module, gives } }: { remedy: Remedy }): VNode {
  const id = module.code_id ?? module.debug_id;
  const isHeld = module.loaded_symbols && gives === "names";
  return (
    <li>
      {isHeld ? "The debug file of " : module.loaded_symbols ? "The executable file " : ""}
      <code>{module.filename}</code> {GIVES[gives]}.
      {id && (
        <small>
          Build id <code>{id}</code>
          {module.other_build_id && (
            <>
              . The file of that name on the server is another build:{" "}
              <code>{module.other_build_id}</code>
            </>
          )}
        </small>
      )}
    </li>
  );
}

export function Stack({ crash, thread }: { crash: Crash; thread: Thread }): VNode {
  const links = useGet("/api/v1/source-links", {}).data?.items ?? [];
  const isUnfolded = useIsUnfolded();
  const [rows, remedies] = useMemo(() => {
    const used = thread === crash.crashing_thread ? (crash.signature_frames ?? []) : [];
    const blamed = new Set(
      used.flatMap((each) => (each.used && thread.frames[each.frame ?? -1]) || []),
    );
    const all = stackRows(thread, !isUnfolded);
    return [isUnfolded ? all : foldSystem(all, blamed), remediesFor(thread, crash.modules ?? [])];
  }, [crash, thread, isUnfolded]);
  const linkTo = (call: Call): string | null => sourceUrl(links, call, crash.annotations ?? {});
  const cut = whyCut(thread);
  return (
    <div class="stack">
      {rows.length > 0 ? <Rows rows={rows} linkTo={linkTo} /> : <Empty title="No frames" />}
      {(cut !== null || remedies.length > 0) && (
        <div class="callout caution">
          <strong>{cut ? `The stack is cut short: ${cut}.` : "Some files are missing."}</strong>
          <ul>
            {remedies.slice(0, MAX_REMEDIES).map((remedy) => (
              <RemedyItem remedy={remedy} />
            ))}
          </ul>
        </div>
      )}
    </div>
  );
}
