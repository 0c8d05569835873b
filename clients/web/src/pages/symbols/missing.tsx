import type { VNode } from "preact";
import { useGet } from "../../api/load";
import { count } from "../../model/format";
import { term } from "../../model/query";
import { Panel } from "../../ui/layout";
import { Paged, useCursor } from "../../ui/paged";
import { hrefWith, searchHref, usePlace } from "../../ui/router";
import { FilterBox } from "../../ui/scope-bar";
import { Caution, Empty } from "../../ui/states";

export function Missing(): VNode {
  const q = usePlace().params.get("q") ?? "";
  const missing = useGet("/api/v1/symbols/missing", { q, cursor: useCursor() });
  return (
    <Panel
      title="Most wanted first"
      note={missing.data && count(missing.data.total)}
      tools={<FilterBox q={q} error={missing.error} />}
    >
      <Caution text={missing.data?.warning} />
      <Paged
        from={missing}
        empty={
          <Empty title="Nothing is missing">
            <p>
              Every module that {q ? "these crashes" : "a crash"} needed has a file. A stripped one
              gives few names: <a href={hrefWith({ tab: "held", q: null })}>see what each gave</a>.
            </p>
          </Empty>
        }
      >
        {(items) => (
          <table>
            <thead>
              <tr>
                <th>Module and build id</th>
                <th class="w-time number">Crashes</th>
                <th class="w-large number from-tablet">On the crashing thread</th>
              </tr>
            </thead>
            <tbody>
              {items.map(({ name, code_id, debug_id, crashes, crashing_threads }) => (
                <tr key={`${name} ${debug_id ?? ""}`}>
                  <td>
                    {crashing_threads > 0 ? (
                      <a
                        class="title"
                        href={searchHref(`${term("module", name)} missing_symbols:true`)}
                        data-stop
                      >
                        {name}
                      </a>
                    ) : (
                      <span class="title">{name}</span>
                    )}
                    <small class="mono">{code_id ?? debug_id ?? "no id"}</small>
                  </td>
                  <td class="number">
                    <b>{count(crashes)}</b>
                  </td>
                  <td class="number from-tablet">{count(crashing_threads)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Paged>
    </Panel>
  );
}
