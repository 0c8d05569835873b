// Two versions side by side: which bugs are new, worse and gone.
import type { VNode } from "preact";
import { useGet } from "../api/load";
import { count, counted, percent } from "../model/format";
import { allOf, term } from "../model/query";
import type { Change, Comparison } from "../model/types";
import { shortcut } from "../ui/keys";
import { Bar, Panel } from "../ui/layout";
import { groupHref, hrefWith, usePlace, useRedirect, useTitle } from "../ui/router";
import { FilterBox, Select, asChoices, useChoices } from "../ui/scope-bar";
import { Await, Caution, Empty } from "../ui/states";
import { Marks, sentence } from "../ui/text";

const LISTS = [
  { id: "new", title: "New", none: "No bug is new." },
  { id: "worse", title: "Worse", none: "No bug is more common." },
  { id: "gone", title: "Gone", none: "No bug is gone." },
  { id: "better", title: "Better", none: "No bug is less common." },
] as const;

function Verdict({ comparison: { verdict, reason, from, to } }: { comparison: Comparison }): VNode {
  const [tone, words] = {
    worse: ["danger", `${to.version} is worse than ${from.version}`],
    no_worse: ["good", `${to.version} is no worse than ${from.version}`],
    too_little_data: ["caution", "There are too few crashes to tell"],
  }[verdict];
  return (
    <div class={`callout verdict ${tone ?? ""}`}>
      <h2>{words}</h2>
      <p>{sentence(reason)}</p>
      <small>
        Shares are of {counted(from.crashes, "crash")} in {from.version} and {count(to.crashes)} in{" "}
        {to.version}
        {from.ignored + to.ignored > 0 &&
          `, leaving out ${count(from.ignored + to.ignored)} in ignored groups`}
        .
      </small>
    </div>
  );
}

function Share({ crashes, share }: { crashes: number; share: number }): VNode {
  return (
    <td>
      <div class="share">
        <span class="number">{percent(share)}</span>
        <Bar share={share} />
        <small class="number from-tablet">{count(crashes)}</small>
      </div>
    </td>
  );
}

function Changes({ changes, comparison }: { changes: Change[]; comparison: Comparison }): VNode {
  return (
    <table>
      <thead>
        <tr>
          <th>Group</th>
          <th class="w-share clipped">In {comparison.from.version}</th>
          <th class="w-share clipped">In {comparison.to.version}</th>
        </tr>
      </thead>
      <tbody>
        {changes.map((change) => (
          <tr key={change.id}>
            <td>
              <div class="headline">
                <a
                  class="title clipped"
                  href={groupHref(change.id)}
                  title={change.signature}
                  data-stop
                >
                  {change.signature}
                </a>
                <Marks group={change} />
                {!change.is_significant && <span class="badge lacking">may be chance</span>}
              </div>
            </td>
            <Share crashes={change.from_count} share={change.from_share} />
            <Share crashes={change.to_count} share={change.to_share} />
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Result({ comparison }: { comparison: Comparison }): VNode {
  return (
    <div class="flow">
      <Caution text={comparison.warning} />
      <Verdict comparison={comparison} />
      {LISTS.map(({ id, title, none }) => (
        <Panel
          key={id}
          title={title}
          note={comparison[id].length ? count(comparison[id].length) : none}
        >
          {comparison[id].length > 0 && (
            <Changes changes={comparison[id]} comparison={comparison} />
          )}
        </Panel>
      ))}
      {comparison.others > 0 && (
        <p class="faint">{counted(comparison.others, "other group")} changed little.</p>
      )}
    </div>
  );
}

export function ComparePage(): VNode {
  const { params } = usePlace();
  const typed = params.get("q") ?? "";
  const products = useGet("/api/v1/breakdown", { by: "product", limit: 1000 });
  const names = products.data?.values.map(({ value }) => value).filter(Boolean) ?? [];
  const product = params.get("product") ?? names[0] ?? "";
  const versions = useChoices("version", allOf(product && term("product", product)));
  // The newest two, to begin with. They go into the URL, or a link would change its meaning.
  const to = params.get("to") ?? (product && versions?.[0]) ?? "";
  const from = params.get("from") ?? (product && versions?.[versions.indexOf(to) + 1]) ?? "";
  const isChosen = from !== "" && to !== "";
  const isInUrl = ["product", "from", "to"].every((name) => params.has(name));
  useRedirect(isChosen && product && !isInUrl ? hrefWith({ product, from, to }) : null);
  useTitle(isChosen ? `${from} and ${to}` : "Compare");

  const q = allOf(typed, product && term("product", product));
  const comparison = useGet(
    "/api/v1/compare",
    isChosen && isInUrl && from !== to ? { from, to, q } : null,
  );
  const choices = asChoices(versions ?? []);
  const bar = (
    <div class="scope-bar">
      <Select
        label="Product"
        value={product}
        choices={asChoices([...names].sort())}
        onChoose={(chosen) => ({ product: chosen, from: null, to: null })}
      />
      {isChosen && (
        <>
          <Select
            label="From version"
            value={from}
            choices={choices}
            onChoose={(chosen) => ({ from: chosen, to: chosen === to ? from : to })}
          />
          <a
            class="button quiet"
            href={hrefWith({ from: to, to: from })}
            aria-label="Swap the versions"
            {...shortcut("s", "Swap the versions")}
          >
            →
          </a>
          <Select
            label="To version"
            value={to}
            choices={choices}
            onChoose={(chosen) => ({ to: chosen, from: chosen === from ? to : from })}
          />
          <FilterBox q={typed} error={comparison.error} />
        </>
      )}
    </div>
  );
  return (
    <>
      <h1 class="unseen">Compare two versions</h1>
      {product && bar}
      {isChosen && from !== to ? (
        <Await from={comparison} lines={10}>
          {(data) => <Result comparison={data} />}
        </Await>
      ) : (
        <Await from={versions || products.error ? products : { isPending: true }}>
          {() => (
            <Empty title="It takes two versions to compare">
              <p>
                A crash's version is its <code>version</code> annotation, or its reporter's own name
                for that.
              </p>
            </Empty>
          )}
        </Await>
      )}
    </>
  );
}
