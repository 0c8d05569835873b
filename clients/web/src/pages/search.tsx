// From whatever a ticket holds to the crash, or to a customer's crashes.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { mayPass } from "../api/client";
import { FORMATS, gather } from "../api/export";
import { type Loaded, useGet } from "../api/load";
import { may } from "../api/session";
import { count } from "../model/format";
import { groupNamedBy, idsIn, loneIdIn, namesOneCrash } from "../model/pasted";
import { quoted } from "../model/query";
import type { CrashList } from "../model/types";
import { CrashTable, crashTotal } from "../ui/crash-table";
import { Form, ask, closeDialog, openDialog } from "../ui/forms";
import { Icon } from "../ui/icon";
import { shortcut } from "../ui/keys";
import { Panel } from "../ui/layout";
import { Paged, useCursor } from "../ui/paged";
import { QueryBox } from "../ui/query-box";
import { startReprocessing } from "../ui/reprocess";
import {
  crashHref,
  groupHref,
  href,
  navigate,
  searchHref,
  usePlace,
  useRedirect,
  useTitle,
} from "../ui/router";
import { Caution, Empty, Failure } from "../ui/states";
import { saveFile } from "../ui/takeaway";
import { Facts, RowLink, Status } from "../ui/text";

const GROUPS_SHOWN = 8;

const SYNTAX: [string, string][] = [
  ["os:linux", "a field or an annotation"],
  ["function:parse*", "any text at the *"],
  ['gpu:"Model 3"', "a value with spaces"],
  ["version:>=1.9", "that version or later"],
  ["since:7d", "or until:2026-01-31"],
  ["-channel:beta", "all but those"],
  ["a OR b", "either"],
];

function ExportForm({ q, total }: { q: string; total: number }): VNode {
  const [done, setDone] = useState<number | null>(null);
  const [closing] = useState(() => new AbortController());
  useEffect(() => () => closing.abort(), [closing]);
  const run = async (extension: string): Promise<void> => {
    const format = FORMATS.find((each) => each.extension === extension);
    if (format) saveFile(`crashes.${extension}`, await gather(q, format, closing.signal, setDone));
    closeDialog();
  };
  return (
    <Form submit="Export" onSubmit={(fields) => run(fields("format"))}>
      {FORMATS.map(({ extension, about, limit }, index) => (
        <label class="choice">
          <input type="radio" name="format" value={extension} defaultChecked={index === 0} />
          <span>
            {about}
            {total > limit && <small class="danger-text">Only the latest {count(limit)}</small>}
          </span>
        </label>
      ))}
      <small>
        <code>unspool export</code> has no limit, and can add annotations and dumps.
      </small>
      <p role="status">{done !== null && `${count(done)} so far…`}</p>
    </Form>
  );
}

function Tools({ q, total, words }: { q: string; total: number; words: string }): VNode {
  const confirm = (): void =>
    ask(`Reprocess ${words}`, {
      submit: "Reprocess",
      children: (
        <p>
          This is for new grouping rules or limits. Symbols that are uploaded mend reports by
          themselves.
        </p>
      ),
      onSubmit: () => startReprocessing(q || "*"),
    });
  return (
    <>
      {may("triage") && <button onClick={confirm}>Reprocess…</button>}
      <button
        onClick={() => openDialog(`Export ${words}`, <ExportForm q={q} total={total} />)}
        {...shortcut("e", "Export")}
      >
        <Icon name="download" />
        Export…
      </button>
    </>
  );
}

/** A passage from a ticket matches nothing, but may hold something that does. */
function Hints({ q }: { q: string }): VNode {
  const ids = idsIn(q).filter((id) => quoted(id) !== q);
  return (
    <p class="strip">
      {ids.slice(0, 3).map((id) => (
        <a class="button" href={searchHref(quoted(id))}>
          Search for {id}
        </a>
      ))}
      {ids.length === 0 && /^[^"]* [^"]*$/.test(q) && !/\w:[^:]/.test(q.replaceAll("::", "")) && (
        <a class="button" href={searchHref(quoted(q))}>
          Search for it as one text
        </a>
      )}
    </p>
  );
}

function NoCrashes({ q }: { q: string }): VNode {
  return q ? (
    <Empty title="No crash matches">
      <p>A crash has to match every term. An email or an id has to be whole, or end in *.</p>
      <Hints q={q} />
    </Empty>
  ) : (
    <Empty title="No crash has come yet">
      <a class="button" href={href("setup")}>
        Set up a reporter
      </a>
    </Empty>
  );
}

/** Where to go at once, if what was pasted names one thing. */
function destination(q: string, { data, error, isPending }: Loaded<CrashList>): string | null {
  if (isPending) return null;
  if (data?.total === 1 && data.items[0] && namesOneCrash(q)) return crashHref(data.items[0].id);
  if (data?.total !== 0 && (!error || mayPass(error))) return null;
  const [group, id] = [groupNamedBy(q), loneIdIn(q)];
  return group ? groupHref(group) : id && href("search", { q: id, from: "passage" });
}

function TheirGroups({ q }: { q: string }): VNode | null {
  const { data } = useGet("/api/v1/groups", { q, limit: GROUPS_SHOWN });
  if (!data?.total) return null;
  return (
    <Panel
      title="Their groups"
      tools={
        data.next && (
          <a href={href("", { q, period: "all", status: "all" })}>All {count(data.total)}</a>
        )
      }
    >
      <ul class="lines">
        {data.items.map((group) => (
          <li key={group.id} class="headline">
            <RowLink href={groupHref(group.id)} text={group.signature} isStop={false} />
            <Status group={group} />
            <b class="number tally">{count(group.count)}</b>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

export function SearchPage(): VNode {
  const { params } = usePlace();
  const q = params.get("q") ?? "";
  const crashes = useGet("/api/v1/crashes", { q, cursor: useCursor() });
  const { data, error, isPending } = crashes;

  useTitle(q ? `Search for ${q}` : "Search");
  useRedirect(destination(q, crashes));
  return (
    <>
      <h1 class="unseen">Search</h1>
      <div class="scope-bar large">
        <QueryBox
          label="Search crashes"
          placeholder="Paste a crash id or a customer's email, or type a query"
          keys="/"
          value={q}
          error={error}
          hasFocus={!q}
          onSubmit={(typed) => navigate(searchHref(typed))}
        />
      </div>
      <Caution text={data?.warning} />
      <Caution
        text={
          params.has("from") ? "nothing matched all of that, so this is for the id in it" : null
        }
      />
      <div class="columns">
        <div>
          <Panel
            title={q ? "Crashes" : "Latest crashes"}
            note={data && `${data.total_is_lower_bound ? "over " : ""}${count(data.total)}`}
            tools={
              data &&
              !isPending &&
              data.total > 0 && (
                <Tools
                  q={q}
                  total={data.total + Number(data.total_is_lower_bound ?? 0)}
                  words={crashTotal(data)}
                />
              )
            }
          >
            {error ? (
              <Failure error={error}>
                <Hints q={q} />
              </Failure>
            ) : (
              <Paged from={crashes} lines={10} empty={<NoCrashes q={q} />}>
                {(items) => <CrashTable crashes={items} />}
              </Paged>
            )}
          </Panel>
        </div>
        <div>
          {data?.total !== 0 && !error && <TheirGroups q={q} />}
          <Panel title="Writing a query">
            <Facts class="facts padded syntax" of={SYNTAX} />
          </Panel>
        </div>
      </div>
    </>
  );
}
