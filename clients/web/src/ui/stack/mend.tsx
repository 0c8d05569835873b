import type { VNode } from "preact";
import { may } from "../../api/session";
import { remediesFor } from "../../model/stack";
import type { Crash } from "../../model/types";
import { DropZone } from "../drop-zone";
import { UploadList, useUpload } from "../upload-list";

/** Takes the files that a crash lacks, right where that is seen. */
export function Mend({ crash }: { crash: Crash | undefined }): VNode {
  const upload = useUpload();
  const { crashing_thread: thread, modules = [] } = crash ?? {};
  const lacks =
    modules.some((each) => each.missing_symbols) ||
    (thread && remediesFor(thread, modules).length > 0);
  return (
    <>
      {lacks && !crash?.dump_has_expired && may("upload_symbols") && (
        <DropZone label="Upload symbols" onFiles={upload}>
          or drop them on this page, and the report mends by itself
        </DropZone>
      )}
      <UploadList />
    </>
  );
}
