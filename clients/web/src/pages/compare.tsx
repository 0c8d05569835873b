// Two versions side by side: which bugs are new, worse and gone.
import type { VNode } from "preact";
import { useGet } from "../api/load";
import { count, counted, percent } from "../model/format";
import { allOf, term } from "../model/query";
import type { Breakdown, Change, Comparison } from "../model/types";
import { shortcut } from "../ui/keys";
import { Bar, Panel } from "../ui/layout";
import { groupHref, hrefWith, usePlace, useRedirect, useTitle } from "../ui/router";
import { FilterBox, Select, asChoices, namesIn, useProducts, useVersions } from "../ui/scope-bar";
import { Await, Caution, Empty } from "../ui/states";
import { Marks, RowLink, sentence } from "../ui/text";

const MIN_CRASHES = 10;
// What is remembered from an earlier visit may lack the latest version.
const PENDING = { isPending: true };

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
        <small class="from-tablet">({count(crashes)})</small>
        <Bar share={share} />
      </div>
    </td>
  );
}

function Changes({ changes, comparison }: { changes: Change[]; comparison: Comparison }): VNode {
  const q = usePlace().params.get("q");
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
                <RowLink href={groupHref(change.id, { q })} text={change.signature} />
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
        <p class="faint">
          Each list holds its first 100, which leaves out{" "}
          {counted(comparison.others, "smaller change")}.
        </p>
      )}
    </div>
  );
}

/** From the latest. A developer's build with a crash or two is not what anybody came to compare. */
function releasesIn({ values }: Breakdown): string[] {
  const all = values.filter(({ value }) => value);
  const common = all.filter(({ count: crashes }) => crashes >= MIN_CRASHES);
  return (common.length >= 2 ? common : all).map(({ value }) => value);
}

function VersionPickers(props: { versions: string[]; from: string; to: string }): VNode {
  const { from, to } = props;
  const choices = asChoices(props.versions);
  return (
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
    </>
  );
}

function OfProduct({ product, products }: { product: string; products: string[] }): VNode {
  const { params } = usePlace();
  const versions = useVersions(product);
  const releases = versions.data && !versions.isPending ? releasesIn(versions.data) : [];
  const otherThan = (version: string | null): string | undefined =>
    releases.find((each) => each !== version);
  const to = params.get("to") ?? otherThan(params.get("from"));
  const from = params.get("from") ?? (to && (releases[releases.indexOf(to) + 1] ?? otherThan(to)));
  const pair = from && to ? { from, to } : null;
  // What was chosen for the user goes into the URL, or a link would change its meaning.
  const isInUrl = ["product", "from", "to"].every((name) => params.has(name));
  useRedirect(pair && !isInUrl ? hrefWith({ product, ...pair }) : null);

  const typed = params.get("q") ?? "";
  const comparison = useGet(
    "/api/v1/compare",
    pair && { ...pair, q: allOf(typed, term("product", product)) },
  );
  return (
    <>
      <div class="scope-bar">
        <Select
          label="Product"
          value={product}
          choices={asChoices([...products].sort())}
          onChoose={(chosen) => ({ product: chosen, from: null, to: null })}
        />
        {pair && <VersionPickers versions={namesIn(versions)} {...pair} />}
        {pair && <FilterBox q={typed} error={comparison.error} />}
      </div>
      {pair ? (
        <Await from={comparison} lines={10}>
          {(data) => <Result comparison={data} />}
        </Await>
      ) : (
        <Await from={versions.isPending ? PENDING : versions}>{() => <TooFewVersions />}</Await>
      )}
    </>
  );
}

function TooFewVersions(): VNode {
  return (
    <Empty title="It takes two versions to compare">
      <p>
        A crash's version is its <code>version</code> annotation, or its reporter's own name for
        that.
      </p>
    </Empty>
  );
}

export function ComparePage(): VNode {
  const products = useProducts();
  const names = namesIn(products);
  const product = usePlace().params.get("product") ?? (products.isPending ? undefined : names[0]);
  useTitle("Compare");
  return (
    <>
      <h1 class="unseen">Compare two versions</h1>
      {product ? (
        <OfProduct key={product} product={product} products={names} />
      ) : (
        <Await from={products.isPending ? PENDING : products}>{() => <TooFewVersions />}</Await>
      )}
    </>
  );
}
