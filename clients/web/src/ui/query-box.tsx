// Where a query is typed, with completion of fields and of the values that crashes have.
import type { VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, get } from "../api/client";
import { type Loaded, pause, useGet, useLoad } from "../api/load";
import {
  type Draft,
  FIXED_VALUES,
  type Suggestion,
  draftAt,
  suggestFields,
  suggestValues,
} from "../model/completion";
import { count } from "../model/format";
import { allOf, partition, quoted, term } from "../model/query";
import type { Breakdown } from "../model/types";
import { Icon } from "./icon";
import { shortcut } from "./keys";
import { usePlace } from "./router";

const TYPING_PAUSE = 120;

/** The commonest are enough to pick from, until what is typed may be one of the rest. */
function useValues(field: string | null, typed: string, within: string): Loaded<Breakdown> {
  const common = useGet("/api/v1/breakdown", field ? { by: field, q: within, limit: 200 } : null);
  const isNarrowed = field && typed && common.data?.other_values;
  const q = isNarrowed ? allOf(within, `${quoted(field)}:${quoted(typed)}*`) : null;
  const narrowed = useLoad(q && `values of ${q}`, async (signal) => {
    await pause(TYPING_PAUSE);
    return get("/api/v1/breakdown", { by: field ?? "", q: q ?? "", limit: 1000 }, signal);
  });
  return narrowed.data ? narrowed : common;
}

function useSuggestions(draft: Draft | null, query: string): Suggestion[] {
  const fields = useGet("/api/v1/fields", draft && { limit: 1000 }).data?.items ?? [];
  const field = draft?.field ?? "";
  const fixed = FIXED_VALUES.get(field);
  const isCounted = !fixed && fields.some(({ name }) => name.toLowerCase() === field);
  const product = usePlace().params.get("product");
  const within =
    field === "product"
      ? ""
      : allOf(partition(query, "product")[0], product && term("product", product));
  const { data } = useValues(isCounted ? field : null, draft?.typed ?? "", within);
  if (!draft) return [];
  if (!field) return suggestFields(draft, fields);
  if (fixed)
    return suggestValues(
      draft,
      fixed.map((value) => [value, ""]),
    );
  if (data?.field.toLowerCase() !== field) return [];
  const values = data.values.map(({ value, count: n }): [string, string] => [
    value,
    data.is_sample ? "" : count(n),
  ]);
  return suggestValues(draft, values);
}

interface Props {
  label: string;
  placeholder: string;
  keys: string;
  value: string;
  /** If it is a mistake in the query, the term at fault is selected. */
  error?: unknown;
  hasFocus?: boolean;
  onSubmit: (query: string) => void;
}

export function QueryBox(props: Props): VNode {
  const { value, error, hasFocus } = props;
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<Draft | null>(null);
  const [active, setActive] = useState(-1);
  const suggestions = useSuggestions(draft, input.current?.value ?? "");
  const { position, length = 0 } = error instanceof ApiError ? error.problem : {};

  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  useEffect(() => {
    if (hasFocus) input.current?.focus();
  }, [hasFocus]);
  useEffect(() => {
    if (position === undefined) return;
    // The server counts characters, and the browser UTF-16 units.
    const units = (characters: number): number =>
      Array.from(value).slice(0, characters).join("").length;
    input.current?.focus();
    input.current?.setSelectionRange(units(position), units(position + length));
  }, [value, position, length]);

  const suggest = (isWanted = true): void => {
    const box = input.current;
    setDraft(box && isWanted ? draftAt(box.value, box.selectionStart ?? 0) : null);
    setActive(-1);
  };
  const accept = ({ text }: Suggestion): void => {
    if (draft) input.current?.setRangeText(text, draft.start, draft.end, "end");
    suggest(text.endsWith(":"));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const { key } = event;
    const isCompleting = key === "Tab" && !event.shiftKey && (draft?.typed || draft?.field);
    const chosen = suggestions[isCompleting ? Math.max(active, 0) : active];
    if (event.isComposing) return;
    if (key === "ArrowDown" && !draft) suggest();
    else if (key === "ArrowDown") setActive((active + 1) % suggestions.length || 0);
    else if (key === "ArrowUp") setActive((active > 0 ? active : suggestions.length) - 1);
    else if (chosen && (key === "Enter" || key === "Tab")) accept(chosen);
    else if (key === "Escape" && suggestions.length > 0) suggest(false);
    else {
      if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) suggest(false);
      return;
    }
    event.preventDefault();
  };

  return (
    <form
      class="query-box"
      role="search"
      aria-label={props.label}
      onSubmit={(event) => {
        event.preventDefault();
        const typed = input.current?.value.trim() ?? "";
        input.current?.blur(); // which leaves the keys to the results
        props.onSubmit(typed);
      }}
    >
      <Icon name="search" />
      <input
        ref={input}
        type="text"
        role="combobox"
        enterkeyhint="search"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder={props.placeholder}
        aria-label={props.label}
        aria-autocomplete="list"
        aria-expanded={suggestions.length > 0}
        aria-controls={id}
        aria-activedescendant={suggestions[active] && `${id}-${active}`}
        aria-invalid={position !== undefined}
        onInput={() => suggest()}
        onClick={({ currentTarget }) => suggest(!currentTarget.value)}
        onBlur={() => suggest(false)}
        onKeyDown={onKeyDown}
        {...shortcut(props.keys, props.label)}
      />
      <kbd aria-hidden="true">{props.keys}</kbd>
      <ul id={id} role="listbox" aria-label="Suggestions" hidden={suggestions.length === 0}>
        {suggestions.map((suggestion, index) => (
          <li
            id={`${id}-${index}`}
            role="option"
            aria-selected={index === active}
            onMouseDown={(event) => event.preventDefault()}
            onClick={() => accept(suggestion)}
          >
            <code>{suggestion.label}</code>
            <small>{suggestion.note}</small>
          </li>
        ))}
      </ul>
    </form>
  );
}
