// Brief word of how an action went.
import type { VNode } from "preact";
import { messageOf } from "../api/client";
import { refresh } from "../api/load";
import { Observable, useObserved } from "../api/observable";
import { joined } from "../model/format";
import { Icon } from "./icon";
import { sentence } from "./text";

interface Notice {
  text: string;
  tone: "done" | "caution" | "danger";
}

const SHOWN_FOR = 5000;
const current = new Observable<Notice | null>(null);

/** Only good news goes away by itself. */
export function notify(text: string, tone: Notice["tone"] = "done"): void {
  const notice = (current.value = { text, tone });
  if (tone === "done")
    setTimeout(() => {
      if (current.value === notice) current.value = null;
    }, SHOWN_FOR);
}

export function notifyFailure(error: unknown, subject?: string): void {
  notify(joined(": ", subject, sentence(messageOf(error))), "danger");
}

/** For a change that needs no form. */
export function perform(change: Promise<unknown>): void {
  change.catch(notifyFailure).finally(refresh);
}

export function Notices(): VNode {
  const notice = useObserved(current);
  return (
    <div class="notices" role="status">
      {notice && (
        <div class={`notice ${notice.tone}`}>
          <span>{notice.text}</span>
          <button class="quiet" aria-label="Dismiss" onClick={() => (current.value = null)}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
