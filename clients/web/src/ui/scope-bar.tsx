// Chooses the crashes that a page is about.
import type { VNode } from "preact";
import { type Loaded, useGet } from "../api/load";
import { type Scope, allOf, term } from "../model/query";
import type { Breakdown, GroupState } from "../model/types";
import { QueryBox } from "./query-box";
import { type Params, hrefWith, navigate } from "./router";

type Choice = [value: string, label: string];

const PERIODS: Choice[] = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["14d", "Last 14 days"],
  ["30d", "Last 30 days"],
  ["90d", "Last 90 days"],
  ["all", "All time"],
];

export const asChoices = (values: string[]): Choice[] => values.map((value) => [value, value]);

const MAX_CHOICES = 1000;

export const namesIn = ({ data }: Loaded<Breakdown>): string[] =>
  data?.values.map(({ value }) => value).filter(Boolean) ?? [];

/** Those with the most crashes first. */
export function useProducts(): Loaded<Breakdown> {
  return useGet("/api/v1/breakdown", { by: "product", limit: MAX_CHOICES });
}

/** The latest first; of all products, if none is given. */
export function useVersions(product: string, q = ""): Loaded<Breakdown> {
  return useGet("/api/v1/breakdown", {
    by: "version",
    q: allOf(q, product && term("product", product)),
    ordered_as: product || "*", // an empty parameter would not be sent
    limit: MAX_CHOICES,
  });
}

interface SelectProps {
  label: string;
  value: string;
  choices: Choice[];
  /** The changes to the URL. */
  onChoose: (value: string) => Params;
}

/** A value from a shared URL is shown even if it is none of the choices. */
export function Select({ label, value, choices, onChoose }: SelectProps): VNode {
  const isListed = choices.some(([each]) => each === value);
  const own: Choice = [value, value.replaceAll(/(?<=\d)T(?=\d)/g, " ").replace("..", " to ")];
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => navigate(hrefWith(onChoose(currentTarget.value)))}
    >
      {(isListed ? choices : [...choices, own]).map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function FilterBox({ q, error }: { q: string; error: unknown }): VNode {
  return (
    <QueryBox
      label="Filter"
      placeholder="Filter, as in os:linux function:parse*"
      keys="f"
      value={q}
      error={error}
      onSubmit={(typed) => navigate(hrefWith({ q: typed }))}
    />
  );
}

function ProductSelect({ product }: { product: string }): VNode {
  return (
    <Select
      label="Product"
      value={product}
      choices={[["", "All products"], ...asChoices(namesIn(useProducts()).sort())]}
      onChoose={(chosen) => ({ product: chosen, version: null })}
    />
  );
}

interface Props {
  scope: Scope;
  /** The page's one group, if it has one. */
  group?: GroupState;
  error: unknown;
}

export function ScopeBar({ scope, group, error }: Props): VNode {
  const versions = useVersions(group?.product ?? scope.product, group && `group:${group.id}`);
  return (
    <div class="scope-bar">
      {!group && <ProductSelect product={scope.product} />}
      <Select
        label="Version"
        value={scope.version}
        choices={[["", "All versions"], ...asChoices(namesIn(versions))]}
        onChoose={(version) => ({ version })}
      />
      <Select
        label="Period"
        value={scope.period}
        choices={PERIODS}
        onChoose={(period) => ({ period })}
      />
      <FilterBox q={scope.q} error={error} />
    </div>
  );
}
