// Chooses the crashes that a page is about.
import type { VNode } from "preact";
import { useGet } from "../api/load";
import { type Scope, compareVersions } from "../model/query";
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

/** The products by name, or the versions from the newest; undefined until they are known. */
export function useChoices(by: "product" | "version", q: string): string[] | undefined {
  const { data, isPending } = useGet("/api/v1/breakdown", { by, q, limit: 1000 });
  const names = data?.values.map(({ value }) => value).filter(Boolean);
  if (isPending) return undefined;
  return by === "version" ? names?.sort(compareVersions).reverse() : names?.sort();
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
      choices={[["", "All products"], ...asChoices(useChoices("product", "") ?? [])]}
      onChoose={(chosen) => ({ product: chosen, version: null })}
    />
  );
}

interface Props {
  scope: Scope;
  /** A query for the crashes whose versions are offered. */
  versionsOf: string;
  offersProducts?: boolean;
  error: unknown;
}

export function ScopeBar({ scope, versionsOf, offersProducts, error }: Props): VNode {
  return (
    <div class="scope-bar">
      {offersProducts && <ProductSelect product={scope.product} />}
      <Select
        label="Version"
        value={scope.version}
        choices={[["", "All versions"], ...asChoices(useChoices("version", versionsOf) ?? [])]}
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
