// Forms, and the dialogs that hold them.
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/client";
import { refresh } from "../api/load";
import { Observable, useObserved } from "../api/observable";
import { Icon } from "./icon";
import { sentence } from "./text";

/** A field's text by its name, without the space around it. */
export type Fields = (name: string) => string;

interface FormProps {
  submit: string;
  isDangerous?: boolean;
  /** What it throws is shown, and what was typed is kept. */
  onSubmit: (fields: Fields) => Promise<unknown>;
  children?: ComponentChildren;
}

export function Form({ submit, isDangerous, onSubmit, children }: FormProps): VNode {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const run = async (form: HTMLFormElement): Promise<void> => {
    const data = new FormData(form);
    setState({ isBusy: true });
    try {
      await onSubmit((name) => (data.get(name) as string | null)?.trim() ?? "");
      form.reset();
      setState({});
    } catch (error) {
      setState({ error: sentence(messageOf(error)) });
    }
    refresh();
  };
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!state.isBusy) void run(event.currentTarget);
      }}
      onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
        if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.requestSubmit();
      }}
    >
      {children}
      {state.error && (
        <p class="callout danger" role="alert">
          {state.error}
        </p>
      )}
      <button class={isDangerous ? "destructive" : "primary"} aria-disabled={state.isBusy}>
        {submit}
      </button>
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: ComponentChildren;
  value?: string | null;
  placeholder?: string;
  isSecret?: boolean;
  isRequired?: boolean;
  hasFocus?: boolean;
  suggestions?: string[];
}

export function Field(props: FieldProps): VNode {
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (props.hasFocus) input.current?.focus();
  }, [props.hasFocus]);
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <input
        id={id}
        name={props.name}
        {...(props.isSecret ? { type: "password" } : { list: props.suggestions && `${id}-list` })}
        defaultValue={props.value ?? ""}
        placeholder={props.placeholder}
        ref={input}
        required={props.isRequired}
        autocomplete={props.isSecret ? "current-password" : "off"}
        spellcheck={false}
        aria-describedby={props.hint ? `${id}-hint` : undefined}
      />
      {props.suggestions && (
        <datalist id={`${id}-list`}>
          {props.suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
      {props.hint && <small id={`${id}-hint`}>{props.hint}</small>}
    </div>
  );
}

const shown = new Observable<{ title: string; content: VNode } | null>(null);

export function openDialog(title: string, content: VNode): void {
  shown.value = { title, content };
}

export function closeDialog(): void {
  shown.value = null;
}

/** Opens a dialog that is one form, and that closes when the form has done its work. */
export function ask(title: string, form: FormProps): void {
  const onSubmit = (fields: Fields): Promise<void> => form.onSubmit(fields).then(closeDialog);
  openDialog(title, <Form {...form} onSubmit={onSubmit} />);
}

export function Dialog(): VNode {
  const dialog = useObserved(shown);
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    if (dialog) element.current?.showModal();
    else element.current?.close();
  }, [dialog]);
  // The close button comes last, so that the content gets the focus.
  return (
    <dialog ref={element} aria-labelledby="dialog-title" onCancel={closeDialog}>
      <h2 id="dialog-title">{dialog?.title}</h2>
      {dialog?.content}
      <button class="quiet dismiss" aria-label="Close" onClick={closeDialog}>
        <Icon name="close" />
      </button>
    </dialog>
  );
}
