// Brief word of how an action went.
import type { VNode } from "preact";
import { messageOf } from "../api/client";
import { outdated, refresh } from "../api/load";
import { Observable, useObserved } from "../api/observable";
import { Icon } from "./icon";
import { shortcut } from "./keys";
import { sentence } from "./text";

interface Notice {
  text: string;
  tone: "done" | "caution" | "danger";
  undo?: () => Promise<unknown>;
}

const SHOWN_FOR = 15_000;
const current = new Observable<Notice | null>(null);

/** Only good news goes away by itself, but the offer to undo always does. */
export function notify(text: string, tone: Notice["tone"] = "done", undo?: Notice["undo"]): void {
  const notice = (current.value = { text, tone, undo });
  setTimeout(() => {
    if (current.value === notice) current.value = tone === "done" ? null : { text, tone };
  }, SHOWN_FOR);
}

export function notifyFailure(error: unknown): void {
  notify(sentence(messageOf(error)), "danger");
}

/** For a change that needs no form. */
export function perform(change: Promise<unknown>): void {
  change.catch(notifyFailure).finally(refresh);
}

export function Notices(): VNode {
  const notice = useObserved(current);
  const undo = notice?.undo;
  const isOutdated = useObserved(outdated).length > 0;
  return (
    <div class="notices" role="status">
      {isOutdated && (
        <div class="notice caution">
          <span class="spinner" />
          <span>The server is not answering, so this page may be out of date.</span>
        </div>
      )}
      {notice && (
        <div class={`notice ${notice.tone}`}>
          <span>{notice.text}</span>
          {undo && (
            <button onClick={() => perform(undo())} {...shortcut("z", "Undo")}>
              Undo
            </button>
          )}
          <button class="quiet" aria-label="Dismiss" onClick={() => (current.value = null)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
