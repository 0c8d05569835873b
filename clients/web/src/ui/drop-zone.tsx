// Takes files, whether picked or dropped anywhere on the page. A page has at most one.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { count } from "../model/format";
import { Icon } from "./icon";
import { shortcut } from "./keys";
import { notify, notifyFailure } from "./notices";

const MAX_ENTRIES = 2000;

const hasFiles = (event: DragEvent): boolean =>
  event.dataTransfer?.types.includes("Files") ?? false;

async function filesBelow(entries: FileSystemEntry[]): Promise<File[]> {
  const files: File[] = [];
  for (const entry of entries) {
    if (entry.isFile) {
      files.push(await new Promise((...settle) => (entry as FileSystemFileEntry).file(...settle)));
      continue;
    }
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    for (let added = -1; added !== 0;) {
      const batch = await new Promise<FileSystemEntry[]>((...settle) =>
        reader.readEntries(...settle),
      );
      if (entries.push(...batch) > MAX_ENTRIES)
        throw new Error(`that is over ${count(MAX_ENTRIES)} files; use the unspool command`);
      added = batch.length;
    }
  }
  return files;
}

function droppedFiles({ items, files }: DataTransfer): Promise<File[]> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  const hasFolder = entries.some(({ isDirectory }) => isDirectory);
  return hasFolder ? filesBelow(entries) : Promise.resolve([...files]);
}

/** Or else the browser would leave the page to show the file. */
export function refuseStrayDrops(): void {
  for (const type of ["dragover", "drop"] as const)
    addEventListener(type, (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      if (type === "drop" && !document.querySelector(".drop-zone"))
        notify(
          "This page takes no files. An admin can drop symbols on the Symbols page.",
          "caution",
        );
    });
}

interface Props {
  label: string;
  onFiles: (files: File[]) => void;
  children?: ComponentChildren;
}

export function DropZone({ label, onFiles, children }: Props): VNode {
  const [isOver, setOver] = useState(false);
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const listening = new AbortController();
    const listen = (
      type: "dragover" | "dragleave" | "drop",
      act: (event: DragEvent) => void,
    ): void => addEventListener(type, act, { signal: listening.signal });
    listen("dragover", (event) => setOver(hasFiles(event)));
    listen("dragleave", () => setOver(false));
    listen("drop", (event) => {
      setOver(false);
      if (event.dataTransfer && hasFiles(event))
        droppedFiles(event.dataTransfer).then(onFiles, notifyFailure);
    });
    return () => listening.abort();
  }, [onFiles]);
  return (
    <div class={`drop-zone ${isOver ? "over" : ""}`}>
      <button onClick={() => input.current?.click()} {...shortcut("u", label)}>
        <Icon name="upload" />
        {label}
      </button>
      <span>{children}</span>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
    </div>
  );
}
