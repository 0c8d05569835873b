// The templates that link a frame's file and line to a repository.
import type { VNode } from "preact";
import { get, send } from "../../api/client";
import { useGet } from "../../api/load";
import { may } from "../../api/session";
import { joined } from "../../model/format";
import type { SourceLink } from "../../model/types";
import { Field, ask } from "../../ui/forms";
import { shortcut } from "../../ui/keys";
import { Panel } from "../../ui/layout";
import { perform } from "../../ui/notices";
import { namesIn, useProducts } from "../../ui/scope-bar";
import { Await, Empty } from "../../ui/states";

/** It reads the list afresh, so as not to undo what somebody else has changed. */
async function replace(old: SourceLink | null, added: SourceLink | null): Promise<void> {
  const { items } = await get("/api/v1/source-links", {});
  const at = items.findIndex((each) => JSON.stringify(each) === JSON.stringify(old));
  items.splice(at < 0 ? items.length : at, 1, ...(added ? [added] : []));
  await send("put", "/api/v1/source-links", {}, { items });
}

function LinkFields({ link }: { link: SourceLink | null }): VNode {
  return (
    <>
      <Field
        label="URL template"
        name="url"
        value={link?.url}
        isRequired
        placeholder="https://git.example/shop/blob/v{version}/{file}#L{line}"
        hint="{file} and {line} are the frame's. Any other name is an annotation, such as {version} or {commit}."
      />
      <Field
        label="Path prefix"
        name="prefix"
        value={link?.prefix}
        placeholder="/builds/*/shop"
        hint="Where the repository lay when it was built, with * for any one folder. Leave this empty if the paths are relative."
      />
      <Field
        label="Product"
        name="product"
        value={link?.product}
        suggestions={namesIn(useProducts())}
        hint="Leave this empty for all."
      />
    </>
  );
}

function edit(link: SourceLink | null): void {
  ask(link ? "Change this link" : "Link to a repository", {
    submit: "Save",
    children: <LinkFields link={link} />,
    onSubmit: (fields) =>
      replace(link, {
        product: fields("product") || null,
        prefix: fields("prefix"),
        url: fields("url"),
      }),
  });
}

export function SourceLinks(): VNode {
  const links = useGet("/api/v1/source-links", {});
  return (
    <Panel
      title="Source links"
      note="a frame takes the first that suits it"
      tools={
        may("administer") && (
          <button class="primary" onClick={() => edit(null)} {...shortcut("n", "Add a link")}>
            Add a link…
          </button>
        )
      }
    >
      <Await from={links}>
        {({ items }) => (
          <>
            {items.length === 0 && (
              <Empty title="Files and lines link nowhere yet">
                <p>Given a URL template, each frame links to its line in the repository.</p>
              </Empty>
            )}
            <ul class="lines">
              {items.map((link) => (
                <li class="headline">
                  <div>
                    <code>{link.url}</code>
                    <small>
                      {joined(
                        " · ",
                        link.product ?? "Any product",
                        link.prefix ? `files under ${link.prefix}` : "the application's own files",
                      )}
                    </small>
                  </div>
                  {may("administer") && (
                    <div class="tools trailing">
                      <button class="quiet" onClick={() => edit(link)} data-stop>
                        Change…
                      </button>
                      <button class="quiet" onClick={() => perform(replace(link, null))}>
                        Remove
                      </button>
                    </div>
                  )}
                </li>
              ))}
            </ul>
          </>
        )}
      </Await>
    </Panel>
  );
}
