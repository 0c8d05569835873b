// The files that crashes need, and those that the server holds.
import type { VNode } from "preact";
import { may } from "../../api/session";
import { DropZone } from "../../ui/drop-zone";
import { type Tab, Tabs, useTab } from "../../ui/layout";
import { useTitle } from "../../ui/router";
import { UploadList, useUpload } from "../../ui/upload-list";
import { Held } from "./held";
import { Missing } from "./missing";

const TABS: [Tab, ...Tab[]] = [
  { id: "missing", label: "Missing" },
  { id: "held", label: "Held" },
];

export function SymbolsPage(): VNode {
  useTitle("Symbols");
  const upload = useUpload();
  const { id } = useTab(TABS);
  return (
    <>
      <h1 class="unseen">Symbols</h1>
      {may("upload_symbols") ? (
        <DropZone label="Upload symbols" onFiles={upload}>
          or drop binaries, debug files, Breakpad files, archives or folders anywhere on this page
        </DropZone>
      ) : (
        <p class="faint">
          Uploading takes an admin here, or <code>unspool symbols upload</code> with a symbols
          token.
        </p>
      )}
      <UploadList theirHome />
      <Tabs label="Symbols" tabs={TABS} />
      {id === "held" ? <Held /> : <Missing />}
    </>
  );
}
