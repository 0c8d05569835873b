import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { send, session } from "../../api/client";
import { useGet } from "../../api/load";
import { count, joined } from "../../model/format";
import type { NewToken, Role } from "../../model/types";
import { Field, type Fields, Form, ask, openDialog } from "../../ui/forms";
import { shortcut } from "../../ui/keys";
import { Panel } from "../../ui/layout";
import { Paged, useCursor } from "../../ui/paged";
import { Pasteable } from "../../ui/takeaway";
import { Time } from "../../ui/text";

const ROLES: [Role, string][] = [
  ["read", "search and read crashes"],
  ["triage", "also resolve, assign, merge and reprocess"],
  ["admin", "everything"],
  ["submit", "send crashes; safe to ship in an application"],
  ["symbols", "upload symbols, as from a build"],
];

function Secrets({ token }: { token: NewToken }): VNode {
  const lines: [string, string | undefined][] = [
    ["Token", token.token],
    ["Crashpad and Breakpad", token.submit_url],
    ["Sentry DSN", token.dsn],
    ["sym_upload", token.sym_upload_url],
    ["Symbol server", token.symbol_server_url],
  ];
  return (
    <div class="flow">
      <p>Copy it now. The server keeps only its hash.</p>
      {lines.map(
        ([label, text]) =>
          text && (
            <div class="field">
              <b>{label}</b>
              <Pasteable label={label} text={text} />
            </div>
          ),
      )}
    </div>
  );
}

function NewTokenForm(): VNode {
  const [role, setRole] = useState<Role>("read");
  const create = async (fields: Fields): Promise<void> => {
    const name = fields("name");
    const request =
      role === "submit"
        ? { name, role, product: fields("product") || undefined }
        : role === "symbols"
          ? { name, role }
          : { name, role, download: fields("download") !== "" };
    const token = await send("post", "/api/v1/tokens", {}, request);
    openDialog(`The token ${token.name}`, <Secrets token={token} />);
  };
  return (
    <Form submit="Create" onSubmit={create}>
      <Field
        label="Name"
        name="name"
        isRequired
        hint="Whose it is. The history of changes shows this."
      />
      <fieldset>
        <legend>Role</legend>
        {ROLES.map(([each, about]) => (
          <label class="choice">
            <input
              type="radio"
              name="role"
              checked={each === role}
              onChange={() => setRole(each)}
            />
            <b>{each}</b> <span class="faint">{about}</span>
          </label>
        ))}
      </fieldset>
      {role === "submit" && (
        <Field
          label="Product"
          name="product"
          hint="If one is given, every crash that the token sends is filed under it."
        />
      )}
      {(role === "read" || role === "triage") && (
        <label class="choice">
          <input type="checkbox" name="download" />
          May download dumps and attachments, which hold users' memory
        </label>
      )}
    </Form>
  );
}

function confirmRevoking(name: string): void {
  const consequences = joined(
    " ",
    "It stops working at once, and whoever signed in with it is signed out.",
    name === session.value?.name && "That includes you.",
    name === "admin" && "A new one takes its place in the server's admin-token file.",
  );
  ask(`Revoke ${name}?`, {
    submit: "Revoke",
    isDangerous: true,
    children: <p>{consequences}</p>,
    onSubmit: () => send("delete", "/api/v1/tokens/{name}", { name }),
  });
}

export function Tokens(): VNode {
  const tokens = useGet("/api/v1/tokens", { cursor: useCursor() });
  return (
    <Panel
      title="Tokens"
      note={tokens.data && count(tokens.data.total)}
      tools={
        <button
          class="primary"
          onClick={() => openDialog("New token", <NewTokenForm />)}
          {...shortcut("n", "New token")}
        >
          New token…
        </button>
      }
    >
      <Paged from={tokens}>
        {(items) => (
          <table>
            <thead>
              <tr>
                <th>Name</th>
                <th>Role</th>
                <th class="w-time number from-tablet">Created</th>
                <th class="w-time">
                  <span class="unseen">Actions</span>
                </th>
              </tr>
            </thead>
            <tbody>
              {items.map(({ name, role, product, download, created }) => (
                <tr key={name}>
                  <td class="title">{name}</td>
                  <td>
                    {role}{" "}
                    <span class="faint">
                      {product ? `for ${product}` : download && role !== "admin" && "and download"}
                    </span>
                  </td>
                  <td class="number faint from-tablet">
                    <Time at={created} />
                  </td>
                  <td class="number">
                    <button
                      class="quiet"
                      aria-label={`Revoke ${name}`}
                      onClick={() => confirmRevoking(name)}
                      data-stop
                    >
                      Revoke…
                    </button>
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </Paged>
    </Panel>
  );
}
