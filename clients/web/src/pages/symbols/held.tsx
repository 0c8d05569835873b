import type { VNode } from "preact";
import { send } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { count, joined, size } from "../../model/format";
import type { SymbolFile } from "../../model/types";
import { FindBox, useFind } from "../../ui/find";
import { ask } from "../../ui/forms";
import { Panel } from "../../ui/layout";
import { Paged, useCursor } from "../../ui/paged";
import { Empty } from "../../ui/states";
import { Advice, Gifts } from "../../ui/upload-list";

const LABELS_SHOWN = 2;

function origin({ labels, upstream, pinned }: SymbolFile): string {
  return joined(
    ", ",
    ...labels.slice(0, LABELS_SHOWN).map(({ product, version }) => joined(" ", product, version)),
    labels.length > LABELS_SHOWN && `${count(labels.length - LABELS_SHOWN)} more`,
    upstream && `from ${upstream}`,
    pinned && "pinned",
  );
}

function confirmDeletion({ name, sha256 }: SymbolFile): void {
  ask("Delete this file?", {
    submit: "Delete",
    isDangerous: true,
    children: (
      <p>
        New crashes will do without <code>{name}</code> until it is uploaded again.
      </p>
    ),
    onSubmit: () => send("delete", "/api/v1/symbols/{id}", { id: sha256 }),
  });
}

function FileRow({ file }: { file: SymbolFile }): VNode {
  return (
    <tr>
      <td>
        <span class="title">{file.name}</span> <span class="faint">{origin(file)}</span>
        <small class="mono">{file.code_id ?? file.debug_id ?? "no id"}</small>
      </td>
      <td>
        <Gifts file={file} />
        <Advice file={file} />
      </td>
      <td class="faint from-desktop">{joined(", ", file.form, file.arch)}</td>
      <td class="number from-tablet">{size(file.size)}</td>
      {may("delete") && (
        <td class="number from-tablet">
          <button
            class="quiet"
            aria-label={`Delete ${file.name}`}
            onClick={() => confirmDeletion(file)}
          >
            Delete…
          </button>
        </td>
      )}
    </tr>
  );
}

export function Held(): VNode {
  const find = useFind().trim().slice(0, 255);
  const isId = /^[\da-f-]{16,}$/i.test(find);
  const files = useGet("/api/v1/symbols", {
    [isId ? "id" : "name_contains"]: find,
    cursor: useCursor(),
  });
  return (
    <Panel
      title="Files"
      note={files.data && `${count(files.data.total)}, the last to arrive first`}
      tools={<FindBox label="Find a name or id" />}
    >
      <Paged
        from={files}
        empty={<Empty title={find ? "No file matches" : "No file has been uploaded"} />}
      >
        {(items) => (
          <table>
            <thead>
              <tr>
                <th>File and build id</th>
                <th>Gave</th>
                <th class="w-medium from-desktop">Kind</th>
                <th class="w-count number from-tablet">Size</th>
                {may("delete") && (
                  <th class="w-time from-tablet">
                    <span class="unseen">Actions</span>
                  </th>
                )}
              </tr>
            </thead>
            <tbody>
              {items.map((file) => (
                <FileRow key={file.sha256} file={file} />
              ))}
            </tbody>
          </table>
        )}
      </Paged>
    </Panel>
  );
}
