import type { VNode } from "preact";
import { session } from "../../api/client";
import { may } from "../../api/session";
import { joined } from "../../model/format";
import { type Tab, Tabs, useTab } from "../../ui/layout";
import { href, useTitle } from "../../ui/router";
import { Jobs } from "./jobs";
import { Load } from "./load";
import { SourceLinks } from "./source-links";
import { Tokens } from "./tokens";

type Part = Tab & { View: () => VNode };

const LOAD: Part = { id: "load", label: "Queue and disk", View: Load };
const JOBS: Part = { id: "jobs", label: "Jobs", View: Jobs };
const TOKENS: Part = { id: "tokens", label: "Tokens", View: Tokens };
const LINKS: Part = { id: "source", label: "Source links", View: SourceLinks };

export function SettingsPage(): VNode {
  useTitle("Settings");
  const parts: [Part, ...Part[]] = may("administer")
    ? [LOAD, JOBS, TOKENS, LINKS]
    : [LOAD, JOBS, LINKS];
  const { View } = useTab(parts);
  const { name, role, server } = session.value ?? {};
  return (
    <>
      <header class="heading">
        <div>
          <h1>Settings</h1>
          <p class="faint">
            {joined(
              " · ",
              `Unspool ${server?.version ?? ""}`,
              name ? `signed in as ${name}, with the role ${role ?? ""}` : "running with --no-auth",
            )}
          </p>
        </div>
        <a class="button" href={href("setup")}>
          Set up a reporter
        </a>
      </header>
      <Tabs label="Settings" tabs={parts} />
      <View />
    </>
  );
}
