// The parts of a report that are plain lists.
import type { VNode } from "preact";
import { apiUrl } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { duration, fullTime, secondsOf, shortAddress, size } from "../../model/format";
import { annotationTerm } from "../../model/query";
import type { Crash, Module } from "../../model/types";
import { FindBox, found, useFind } from "../../ui/find";
import { Panel, usePortion } from "../../ui/layout";
import { searchHref } from "../../ui/router";
import { Empty } from "../../ui/states";

interface Props {
  crash: Crash;
}

const ROWS_AT_ONCE = 200;
const LONGEST_SEARCHED = 200;

/** "libc.so.6+0x2a1c0", if a module holds the address. */
function pointee(value: string, modules: Module[]): string | undefined {
  const address = BigInt(value);
  const module = modules.find(
    (each) => BigInt(each.base_addr) <= address && address < BigInt(each.end_addr),
  );
  return module && `${module.filename}+0x${(address - BigInt(module.base_addr)).toString(16)}`;
}

export function Registers({ crash }: Props): VNode {
  const registers = Object.entries(crash.crashing_thread?.frames[0]?.registers ?? {});
  return (
    <Panel title="Registers" note="of the crashing frame">
      {registers.length === 0 && <Empty title="This crash came without registers" />}
      <dl class="registers">
        {registers.map(([name, value]) => {
          const digits = shortAddress(value).slice(2);
          return (
            <div key={name}>
              <dt>{name}</dt>
              <dd class="clipped">
                <span class="faint">{value.slice(0, -digits.length)}</span>
                {digits} <small>{pointee(value, crash.modules ?? [])}</small>
              </dd>
            </div>
          );
        })}
      </dl>
    </Panel>
  );
}

function SymbolState({ module }: { module: Module }): VNode {
  if (module.loaded_symbols) return <span class="badge resolved">used</span>;
  if (!module.missing_symbols) return <span class="faint">not needed</span>;
  return <span class="badge caution">{module.other_build_id ? "other build" : "missing"}</span>;
}

export function Modules({ crash: { modules = [] } }: Props): VNode {
  const matching = found(modules, useFind(), (each) => [
    each.filename,
    each.code_id,
    each.debug_id,
  ]);
  const missingFirst = [...matching].sort(
    (a, b) => Number(b.missing_symbols) - Number(a.missing_symbols),
  );
  const [shown, more] = usePortion(missingFirst, ROWS_AT_ONCE);
  return (
    <Panel title="Modules" tools={<FindBox label="Find a name or id" />}>
      {shown.length === 0 ? (
        <Empty title="No modules" />
      ) : (
        <table>
          <thead>
            <tr>
              <th>Module and build id</th>
              <th class="w-medium from-tablet">Address</th>
              <th class="w-count number from-tablet">Size</th>
              <th class="w-time">Symbols</th>
            </tr>
          </thead>
          <tbody>
            {shown.map((module) => (
              <tr>
                <td>
                  <code>{module.filename}</code> <span class="faint">{module.version}</span>
                  <small class="mono">{module.code_id ?? module.debug_id}</small>
                </td>
                <td class="mono from-tablet">{shortAddress(module.base_addr)}</td>
                <td class="number from-tablet">
                  {size(Number(BigInt(module.end_addr) - BigInt(module.base_addr)))}
                </td>
                <td>
                  <SymbolState module={module} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {more}
    </Panel>
  );
}

export function Annotations({ crash: { annotations = {} } }: Props): VNode {
  const listed = useGet("/api/v1/fields", { limit: 1000 }).data?.items ?? [];
  const fields = listed.flatMap(({ name, about }) => (about ? [name] : []));
  const sorted = Object.entries(annotations).sort(([a], [b]) => a.localeCompare(b));
  const [shown, more] = usePortion(
    found(sorted, useFind(), (pair) => pair),
    ROWS_AT_ONCE,
  );
  return (
    <Panel title="Annotations" tools={<FindBox label="Find a key or value" />}>
      {shown.length === 0 ? (
        <Empty title="No annotations" />
      ) : (
        <table>
          <tbody>
            {shown.map(([key, value]) => (
              <tr key={key}>
                <th scope="row" class="w-third">
                  {key}
                </th>
                <td class="prose">
                  {value.length > LONGEST_SEARCHED ? (
                    <details>
                      <summary>{value.slice(0, LONGEST_SEARCHED / 2)}…</summary>
                      {value}
                    </details>
                  ) : (
                    value.trim() && (
                      <a
                        class="subtle"
                        href={searchHref(annotationTerm(key, value, fields))}
                        title="Find the crashes that have this"
                        data-stop
                      >
                        {value}
                      </a>
                    )
                  )}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {more}
    </Panel>
  );
}

const TONES = new Map([
  ["fatal", "danger"],
  ["error", "danger"],
  ["warning", "caution"],
]);

const asText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value);

export function Breadcrumbs({
  crash: { breadcrumbs = [], crashed_at: crashed, received },
}: Props): VNode {
  const matching = found(breadcrumbs, useFind(), (each) => [
    each.category,
    each.level,
    each.message,
  ]);
  const [shown, more] = usePortion([...matching].reverse(), ROWS_AT_ONCE);
  // A snapshot's time is in whole seconds, so a breadcrumb can seem to follow it.
  const end = Math.max(
    ...[crashed ?? received, breadcrumbs.at(-1)?.timestamp ?? crashed ?? received].map(secondsOf),
  );
  return (
    <Panel title="Breadcrumbs" tools={<FindBox label="Find a message" />}>
      {shown.length === 0 ? (
        <Empty title="No breadcrumbs" />
      ) : (
        <table>
          <thead>
            <tr>
              <th class="w-time number">Before the end</th>
              <th>What happened</th>
            </tr>
          </thead>
          <tbody>
            {shown.map(({ timestamp, type, category, level, message, data }) => (
              <tr>
                <td class="number faint" title={timestamp ? fullTime(timestamp) : undefined}>
                  {timestamp && duration(Math.max(0, end - secondsOf(timestamp)))}
                </td>
                <td>
                  {level && <span class={`badge ${TONES.get(level) ?? ""}`}>{level}</span>}{" "}
                  <span class="faint">{category ?? type}</span> <span class="prose">{message}</span>
                  <small class="mono">
                    {Object.entries(data ?? {})
                      .map(([key, value]) => `${key}: ${asText(value)}`)
                      .join(", ")}
                  </small>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {more}
    </Panel>
  );
}

export function Attachments({ crash: { id, attachments = [] } }: Props): VNode {
  return (
    <Panel
      title="Attachments"
      note={attachments.length > 0 && !may("download") && "your token may not download them"}
    >
      {attachments.length === 0 && <Empty title="No attachments" />}
      <ul class="lines">
        {attachments.map(({ name, size: bytes }) => (
          <li key={name} class="headline">
            {may("download") ? (
              <a
                class="mono"
                href={apiUrl("get", "/api/v1/crashes/{id}/attachments/{name}", { id, name })}
                download={name}
                data-stop
              >
                {name}
              </a>
            ) : (
              <code>{name}</code>
            )}
            <small class="trailing">{size(bytes)}</small>
          </li>
        ))}
      </ul>
    </Panel>
  );
}
