// Getting things out of the page: to the clipboard, or to a file.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon";
import { shortcut } from "./keys";
import { notifyFailure } from "./notices";

const CONFIRMED_FOR = 2000;

/** Servers inside a company often have no TLS, and then there is no `navigator.clipboard`. */
async function copy(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const supply = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply);
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- it has no successor there
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", supply);
  if (!isCopied) throw new Error("the browser does not allow copying here");
}

export function CopyButton(props: { label: string; keys?: string; text: () => string }): VNode {
  const [isCopied, setCopied] = useState(false);
  const confirm = (): void => {
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRMED_FOR);
  };
  return (
    <button
      type="button"
      onClick={() => void copy(props.text()).then(confirm, notifyFailure)}
      {...(props.keys && shortcut(props.keys, props.label))}
    >
      <Icon name={isCopied ? "check" : "copy"} />
      {props.label}
      <span class="unseen" aria-live="polite">
        {isCopied && " (copied)"}
      </span>
    </button>
  );
}

/** Lines to be pasted elsewhere. */
export function Pasteable({ text, label }: { text: string; label: string }): VNode {
  return (
    <div class="pasteable" role="group" aria-label={label}>
      <pre>{text}</pre>
      <CopyButton label="Copy" text={() => text} />
    </div>
  );
}

export function saveFile(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
