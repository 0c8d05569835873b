// What a group's crashes have in common, set beside the product's other crashes.
import type { VNode } from "preact";
import { get } from "../../api/client";
import { useLoad } from "../../api/load";
import { type Contrast, contrast, excessOf } from "../../model/contrast";
import { count, percent } from "../../model/format";
import { type Scope, allOf, scopeQuery, term } from "../../model/query";
import type { Breakdown, GroupPage } from "../../model/types";
import { Bar, Panel, usePortion } from "../../ui/layout";
import { hrefWith } from "../../ui/router";
import { Await } from "../../ui/states";

const VALUES_OF_A_FIELD = 4;
const FIELDS_AT_ONCE = 4;
const FINDINGS = 3;

function narrowedTo({ field, value }: Contrast, scope: Scope): string {
  if (field === "version" && value) return hrefWith({ version: value });
  const added = term(field, value);
  return hrefWith({ q: ` ${scope.q} `.includes(` ${added} `) ? scope.q : allOf(scope.q, added) });
}

function Shares(props: { breakdown: Breakdown; values: Contrast[]; scope: Scope }): VNode {
  const { breakdown, values, scope } = props;
  const shown = values.filter(({ isUnusual }, index) => isUnusual || index < VALUES_OF_A_FIELD);
  const left = values.length - shown.length + breakdown.other_values;
  return (
    <div class="shares">
      <h3 class="clipped">
        {breakdown.field} {left > 0 && <small>and {count(left)} more</small>}
        {breakdown.is_sample && <small> from a sample</small>}
      </h3>
      {shown.map((each) => (
        <a
          key={each.value}
          class={each.isUnusual ? "unusual" : undefined}
          href={narrowedTo(each, scope)}
          title={
            each.usualShare === null
              ? each.value
              : `${each.value}: ${percent(each.usualShare)} of other crashes`
          }
        >
          <span class="clipped">{each.value || "(none)"}</span>
          <Bar share={each.share} mark={each.usualShare} />
          <span class="number">{percent(each.share)}</span>
        </a>
      ))}
    </div>
  );
}

function Findings({ values, hasOthers }: { values: Contrast[]; hasOthers: boolean }): VNode {
  const unusual = values
    .filter(({ isUnusual }) => isUnusual)
    .sort((a, b) => excessOf(b) - excessOf(a));
  if (!hasOthers) return <p class="faint">There are no other crashes to compare with.</p>;
  if (unusual.length === 0)
    return <p class="faint">Nothing sets these clearly apart from other crashes.</p>;
  return (
    <ul class="findings">
      {unusual.slice(0, FINDINGS).map(({ field, value, share, usualShare }) => (
        <li>
          <b>{percent(share)}</b> have {field} <b>{value}</b>, against {percent(usualShare ?? 0)} of
          other crashes.
        </li>
      ))}
    </ul>
  );
}

export function Breakdowns({ group, scope }: { group: GroupPage; scope: Scope }): VNode | null {
  const own = group.breakdowns.filter(({ values }) => values.length > 0);
  const q = allOf(scopeQuery(scope), term("product", group.product ?? ""), `-group:${group.id}`);
  const others = useLoad(JSON.stringify([q, own.map(({ field }) => field)]), (signal) =>
    Promise.all(
      own.map(({ field }) => get("/api/v1/breakdown", { by: field, q, limit: 200 }, signal)),
    ),
  );
  const fields = own.map((breakdown) => {
    const values = contrast(
      breakdown,
      others.data?.find(({ field }) => field === breakdown.field),
    );
    const isUnusual = values.some((each) => each.isUnusual);
    return { breakdown, values, isUnusual, isAlike: values[0]?.share === 1 && !isUnusual };
  });
  const alike = fields.filter(({ isAlike }) => isAlike);
  const varied = fields.filter(({ isAlike }) => !isAlike);
  const [shown, more] = usePortion(
    varied.sort((a, b) => Number(b.isUnusual) - Number(a.isUnusual)),
    FIELDS_AT_ONCE,
  );
  const hasOthers = others.data?.some(({ crashes }) => crashes > 0) ?? false;
  if (own.length === 0) return null;
  return (
    <Panel
      title="What stands out"
      tools={
        hasOthers &&
        shown.length > 0 && (
          <small>
            <span class="mark" /> other crashes
          </small>
        )
      }
    >
      <Await from={others} lines={8}>
        {() => (
          <div class="padded flow">
            <Findings values={fields.flatMap(({ values }) => values)} hasOthers={hasOthers} />
            {alike.length > 0 && (
              <p class="badges">
                {alike.map(({ breakdown: { field }, values: [only] }) => (
                  <span class="badge" title={`All have ${field} ${only?.value ?? ""}`}>
                    {field} <b>{only?.value}</b>
                  </span>
                ))}
              </p>
            )}
            {shown.map(({ breakdown, values }) => (
              <Shares key={breakdown.field} breakdown={breakdown} values={values} scope={scope} />
            ))}
          </div>
        )}
      </Await>
      {more}
    </Panel>
  );
}
