// One crash: what went wrong first, then where, and all else a click away.
import type { VNode } from "preact";
import { apiUrl } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { fullTime } from "../../model/format";
import { term } from "../../model/query";
import {
  crashAsMarkdown,
  crashAsText,
  faultOf,
  releaseOf,
  systemOf,
  threadTitle,
} from "../../model/ticket";
import type { Crash } from "../../model/types";
import { Icon } from "../../ui/icon";
import { shortcut } from "../../ui/keys";
import { Panel, type Tab, Tabs, useTab } from "../../ui/layout";
import { perform } from "../../ui/notices";
import { startReprocessing } from "../../ui/reprocess";
import {
  crashHref,
  groupHref,
  href,
  searchHref,
  usePlace,
  useRedirect,
  useTitle,
} from "../../ui/router";
import { Mend } from "../../ui/stack/mend";
import { FoldSwitch, Stack } from "../../ui/stack/stack";
import { Await, Caution, Empty } from "../../ui/states";
import { CopyButton, saveFile } from "../../ui/takeaway";
import { Facts, OutsideLink, Status, Time, sentence } from "../../ui/text";
import { Annotations, Attachments, Breadcrumbs, Modules, Registers } from "./details";
import { Threads } from "./threads";

const QUEUE_POLL = 1000;
const MAX_WARNINGS = 10;

const STATES: Record<Crash["state"], string> = {
  processed: "A crash of no known kind",
  queued: "This crash is waiting to be processed",
  failed: "This crash could not be read",
  dropped: "This crash was counted, but not kept",
};

const titleOf = (crash: Crash): string =>
  crash.diagnosis?.summary ?? crash.crash_info?.type ?? STATES[crash.state];

function Actions({ crash }: { crash: Crash }): VNode {
  const url = crashHref(crash.id);
  const hasDump = crash.state !== "dropped" && !crash.dump_has_expired;
  return (
    <div class="tools">
      <CopyButton label="Copy as text" keys="c" text={() => crashAsText(crash, url)} />
      <CopyButton label="Copy as Markdown" keys="m" text={() => crashAsMarkdown(crash, url)} />
      <button
        onClick={() =>
          saveFile(`${crash.id}.report.json`, new Blob([JSON.stringify(crash, null, 2)]))
        }
        {...shortcut("s", "Download the report as JSON")}
      >
        <Icon name="download" />
        Report
      </button>
      {hasDump && may("download") && (
        <a
          class="button"
          href={apiUrl("get", "/api/v1/crashes/{id}/raw", { id: crash.id })}
          download={`${crash.id}.dmp`}
          {...shortcut("d", "Download the snapshot")}
        >
          <Icon name="download" />
          Snapshot
        </a>
      )}
      {hasDump && may("triage") && (
        <button
          onClick={() => perform(startReprocessing(`id:${crash.id}`))}
          {...shortcut("p", "Reprocess")}
        >
          <Icon name="repeat" />
          Reprocess
        </button>
      )}
    </div>
  );
}

function Heading({ crash }: { crash: Crash }): VNode {
  const fault = faultOf(crash);
  return (
    <>
      <header class="heading">
        <div>
          <p class="kicker">Crash {crash.id}</p>
          <h1 class="clamped">{titleOf(crash)}</h1>
          <p class="mono clamped">
            {fault}
            {fault && crash.signature && " in "}
            <b>{crash.signature}</b>
          </p>
        </div>
        {crash.state !== "queued" && <Actions crash={crash} />}
      </header>
      {crash.state === "queued" && (
        <p class="strip">
          <span class="spinner" /> Its report will show here by itself.
        </p>
      )}
      {crash.diagnosis?.message && <pre class="message">{crash.diagnosis.message}</pre>}
      {crash.error && <p class="callout danger">{sentence(crash.error)}</p>}
    </>
  );
}

function About({ crash }: { crash: Crash }): VNode {
  const { group, annotations = {}, crashed_at: crashed, received } = crash;
  const others = (key: string): VNode | undefined => {
    const value = annotations[key];
    return value ? <a href={searchHref(term(key, value))}>{value}</a> : undefined;
  };
  return (
    <div>
      {group && (
        <Panel title={`Group ${group.id}`} tools={<Status group={group} />}>
          <div class="padded flow">
            <a
              class="title clamped"
              href={groupHref(group.id)}
              {...shortcut("o", "Open its group")}
            >
              {group.signature}
            </a>
            {(group.assignee ?? group.link) && (
              <Facts
                of={[
                  ["Assignee", group.assignee],
                  ["Bug", group.link && <OutsideLink url={group.link}>{group.link}</OutsideLink>],
                ]}
              />
            )}
          </div>
        </Panel>
      )}
      <Panel title="This crash">
        <Facts
          class="facts padded"
          of={[
            ["Release", releaseOf(crash)],
            ["Crashed", crashed && fullTime(crashed)],
            ["Received", <Time at={received} />],
            ["System", systemOf(crash)],
            ["OS version", crash.system_info?.os_ver],
            ["Process", crash.pid],
            ["Installation", others("install_id")],
            ["Email", others("email") ?? others("Email") ?? others("user.email")],
            ["Snapshot", crash.dump_has_expired && "has expired"],
          ]}
        />
      </Panel>
      {crash.warnings?.slice(0, MAX_WARNINGS).map((text) => (
        <Caution text={text} />
      ))}
      {crash.lost_modules && (
        <Caution
          text={`this report cannot be made again until these deleted symbols are back: ${crash.lost_modules.join(", ")}`}
        />
      )}
    </div>
  );
}

function CrashingThread({ crash }: { crash: Crash }): VNode {
  const thread = crash.crashing_thread;
  if (!thread)
    return (
      <div class="panel">
        <Empty title="No thread crashed" />
      </div>
    );
  return (
    <Panel title={threadTitle(thread)} note="crashed" tools={<FoldSwitch />}>
      <Stack crash={crash} thread={thread} />
    </Panel>
  );
}

function Report({ crash }: { crash: Crash }): VNode {
  type Part = Tab & { View: (props: { crash: Crash }) => VNode };
  const sent: [Part, Part] = [
    {
      id: "annotations",
      label: "Annotations",
      count: Object.keys(crash.annotations ?? {}).length,
      View: Annotations,
    },
    {
      id: "attachments",
      label: "Attachments",
      count: crash.attachments?.length ?? 0,
      View: Attachments,
    },
  ];
  const parts: [Part, ...Part[]] = !crash.threads
    ? sent
    : [
        { id: "stack", label: "Stack", View: CrashingThread },
        { id: "threads", label: "Threads", count: crash.threads.length, View: Threads },
        { id: "registers", label: "Registers", View: Registers },
        { id: "modules", label: "Modules", count: crash.modules?.length ?? 0, View: Modules },
        {
          id: "breadcrumbs",
          label: "Breadcrumbs",
          count: crash.breadcrumbs?.length ?? 0,
          View: Breadcrumbs,
        },
        ...sent,
      ];
  const { View } = useTab(parts);
  return (
    <div class="flow">
      <Heading crash={crash} />
      <Tabs label="Parts of the report" tabs={parts} />
      <div class="columns">
        <div>
          <View crash={crash} />
          <Mend crash={crash} />
        </div>
        <About crash={crash} />
      </div>
    </div>
  );
}

export function CrashPage({ id }: { id: string }): VNode {
  const loaded = useGet("/api/v1/crashes/{id}", { id }, ({ state }) =>
    state === "queued" ? QUEUE_POLL : null,
  );
  const crash = loaded.data;
  const params = Object.fromEntries(usePlace().params);
  useTitle(crash?.signature ? `Crash in ${crash.signature}` : "Crash");
  useRedirect(crash && crash.id !== id ? href(`crashes/${crash.id}`, params) : null);
  return (
    <Await from={loaded} lines={12}>
      {(data) => <Report crash={data} />}
    </Await>
  );
}
