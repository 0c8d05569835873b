// A group's notes and history.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { send } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import type { HistoryEntry } from "../../model/types";
import { type Fields, Form } from "../../ui/forms";
import { shortcut } from "../../ui/keys";
import { Panel } from "../../ui/layout";
import { crashHref } from "../../ui/router";
import { Await, Empty } from "../../ui/states";
import { Time } from "../../ui/text";

const FEW = 15;
const MANY = 1000;

/** Each reads on into an entry's detail. */
const DEEDS = new Map([
  ["resolve", "Resolved"],
  ["ignore", "Ignored"],
  ["reopen", "Reopened"],
  ["regress", "Regressed"],
  ["assign", "Assigned to"],
  ["unassign", "Unassigned"],
  ["link", "Linked to"],
  ["unlink", "Unlinked"],
  ["merge", "Merged with"],
  ["unmerge", "Unmerged from"],
  ["inherit", "Took over"],
]);

function Entry({ entry: { action, detail, actor, time, crash } }: { entry: HistoryEntry }): VNode {
  return (
    <li>
      {action === "note" ? (
        <p class="prose">{detail}</p>
      ) : (
        <p class="clamped">
          <b>{DEEDS.get(action) ?? action}</b> {detail}
          {crash && (
            <>
              , by <a href={crashHref(crash)}>this crash</a>
            </>
          )}
        </p>
      )}
      <small>
        {actor && `${actor} · `}
        <Time at={time} />
      </small>
    </li>
  );
}

// By group. One that is half written survives a look at a crash.
const drafts = new Map<number, string>();

function NoteForm({ id }: { id: number }): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  // The id changes under it if symbols move the crashes to another group.
  useLayoutEffect(() => {
    if (box.current?.value) drafts.set(id, box.current.value);
    else if (box.current) box.current.value = drafts.get(id) ?? "";
  }, [id]);
  const add = async (fields: Fields): Promise<void> => {
    await send("post", "/api/v1/groups/{id}/notes", { id }, { text: fields("text") });
    drafts.delete(id);
  };
  return (
    <div class="padded">
      <Form submit="Add note" onSubmit={add}>
        <textarea
          ref={box}
          name="text"
          rows={2}
          required
          aria-label="Note"
          placeholder="A note stays for good, so keep customers' details out of it"
          onInput={({ currentTarget }) => drafts.set(id, currentTarget.value)}
          {...shortcut("n", "Write a note")}
        />
      </Form>
    </div>
  );
}

export function Activity({ id }: { id: number }): VNode {
  const [limit, setLimit] = useState(FEW);
  const history = useGet("/api/v1/groups/{id}/history", { id, limit });
  return (
    <Panel title="Activity">
      {may("triage") && <NoteForm id={id} />}
      <Await from={history} lines={2}>
        {({ items, next }) => (
          <>
            {items.length === 0 && !may("triage") && <Empty title="Nothing has been done yet" />}
            <ul class="lines">
              {items.map((entry) => (
                <Entry key={entry.id} entry={entry} />
              ))}
            </ul>
            {next && limit < MANY && (
              <footer>
                <button onClick={() => setLimit(MANY)}>Show earlier</button>
              </footer>
            )}
          </>
        )}
      </Await>
    </Panel>
  );
}
