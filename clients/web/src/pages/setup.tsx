// What an empty server shows: how to send it a crash, and somewhere to drop one.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get, messageOf, send, sendFile, session } from "../api/client";
import { refresh, useGet } from "../api/load";
import { Observable, useObserved } from "../api/observable";
import { may } from "../api/session";
import { percent } from "../model/format";
import {
  type Site,
  type Snippet,
  reporterSnippets,
  slugOf,
  uploaderSnippets,
} from "../model/snippets";
import { DropZone } from "../ui/drop-zone";
import { Field, Form } from "../ui/forms";
import { Panel } from "../ui/layout";
import { crashHref, href, hrefWith, navigate, redirect, usePlace, useTitle } from "../ui/router";
import { Pasteable } from "../ui/takeaway";
import { Time, sentence } from "../ui/text";

const POLL = 2000;

// A token can be read only once, so these last until the page is loaded again.
const made = new Observable<Omit<Site, "url"> | null>(null);

async function makeKeys(product: string): Promise<void> {
  const taken = (await get("/api/v1/tokens", { limit: 1000 })).items.map(({ name }) => name);
  const make = async (role: "submit" | "symbols"): Promise<string> => {
    const usual = `${slugOf(product).toLowerCase()}-${role}`;
    let name = usual;
    for (let n = 2; taken.includes(name); n++) name = `${usual}-${n}`;
    const request = role === "submit" ? { name, role, product } : { name, role };
    return (await send("post", "/api/v1/tokens", {}, request)).token;
  };
  made.value = { product, submitKey: await make("submit"), symbolsKey: await make("symbols") };
}

function Snippets({ of, param }: { of: Snippet[]; param: string }): VNode {
  const wanted = usePlace().params.get(param);
  const chosen = of.find(({ tool }) => tool === wanted) ?? of[0];
  return (
    <>
      <div class="tools" role="group" aria-label="Tools">
        {of.map((snippet) => (
          <button
            aria-pressed={snippet === chosen}
            onClick={() => redirect(hrefWith({ [param]: snippet.tool }))}
          >
            {snippet.tool}
          </button>
        ))}
      </div>
      {chosen && (
        <div class="field">
          <small>{chosen.where}</small>
          <Pasteable key={chosen.tool} label={`Lines for ${chosen.tool}`} text={chosen.text} />
        </div>
      )}
    </>
  );
}

function SnapshotDrop(): VNode {
  const [progress, setProgress] = useState<string | null>(null);
  const [refusals, setRefusals] = useState<string[]>([]);
  const submit = async (files: File[]): Promise<void> => {
    const ids: string[] = [];
    const refused: string[] = [];
    for (const file of files) {
      const show = (share: number): void => setProgress(`Sending ${file.name}: ${percent(share)}`);
      await sendFile("/api/v1/crashes", {}, file, show).then(
        ({ id }) => ids.push(id),
        (error: unknown) => refused.push(`${file.name}: ${sentence(messageOf(error))}`),
      );
    }
    setProgress(null);
    setRefusals(refused);
    refresh();
    if (ids[0] && refused.length === 0)
      navigate(ids.length > 1 ? href("search") : crashHref(ids[0]));
  };
  return (
    <>
      <DropZone label="Open a minidump or core" onFiles={(files) => void submit(files)}>
        {progress ?? "or drop one anywhere on this page, to see its stack now"}
      </DropZone>
      {refusals.length > 0 && (
        <div class="callout danger" role="alert">
          {refusals.slice(0, 10).map((text) => (
            <p>{text}</p>
          ))}
          <p>
            Programs and debug files go on the <a href={href("symbols")}>Symbols</a> page.
          </p>
        </div>
      )}
    </>
  );
}

function Keys({ product }: { product: string | undefined }): VNode {
  if (!session.value?.name) return <p>With --no-auth, none is needed.</p>;
  if (!may("administer"))
    return (
      <p>Ask an admin for a submit token and a symbols token, and put them into the lines below.</p>
    );
  return product ? (
    <div class="headline">
      <p>
        The keys for <b>{product}</b> are in the lines below. Copy those before you close this page,
        as the server keeps only their hashes.
      </p>
      <button onClick={() => (made.value = null)}>Another application</button>
    </div>
  ) : (
    <Form submit="Make keys" onSubmit={(fields) => makeKeys(fields("product"))}>
      <Field
        label="Application"
        name="product"
        isRequired
        hint="One key only sends crashes, and is safe to ship. The other uploads symbols."
      />
    </Form>
  );
}

export function SetupPage(): VNode {
  useTitle("Set up");
  const keys = useObserved(made);
  const { name, server } = session.value ?? {};
  const { data } = useGet("/api/v1/crashes", { limit: 1 }, () => POLL);
  const latest = data?.items[0];
  const site: Site = {
    url: server?.url ?? "",
    product: "MyApp",
    submitKey: server?.open_submit ? null : "SUBMIT_TOKEN",
    symbolsKey: name ? "SYMBOLS_TOKEN" : "unused",
    ...keys,
  };
  return (
    <div class="narrow flow">
      <header>
        <h1>Send Unspool a crash</h1>
        <p class="strip" role="status">
          {data && !latest && <span class="spinner" />}
          {data && !latest && "None has come yet. This page will say when one does."}
          {latest && (
            <span>
              <a href={crashHref(latest.id)}>The latest crash</a> came <Time at={latest.received} />
              .
            </span>
          )}
        </p>
      </header>
      {may("submit") && <SnapshotDrop />}
      <Panel title="1. Make its keys">
        <div class="padded">
          <Keys product={keys?.product} />
        </div>
      </Panel>
      <Panel title="2. Point its crash reporter here">
        <div class="padded flow">
          <Snippets of={reporterSnippets(site)} param="reporter" />
        </div>
      </Panel>
      <Panel title="3. Upload its symbols" note="before or after the crashes">
        <div class="padded flow">
          <Snippets of={uploaderSnippets(site)} param="uploader" />
        </div>
      </Panel>
    </div>
  );
}
