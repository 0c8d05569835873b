// What is around every page, and which page a URL means. api/routes.c has the same list.
import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { session } from "./api/client";
import { useLoad } from "./api/load";
import { useObserved } from "./api/observable";
import { findSession, may, signOut } from "./api/session";
import { ComparePage } from "./pages/compare";
import { CrashPage } from "./pages/crash/page";
import { GroupPage } from "./pages/group/page";
import { OverviewPage } from "./pages/overview/page";
import { SearchPage } from "./pages/search";
import { SettingsPage } from "./pages/settings/page";
import { SetupPage } from "./pages/setup";
import { SignInPage, takeInvitation } from "./pages/sign-in";
import { SymbolsPage } from "./pages/symbols/page";
import { Dialog, closeDialog, openDialog } from "./ui/forms";
import { Icon } from "./ui/icon";
import { listShortcuts, shortcut } from "./ui/keys";
import { Notices, notifyFailure } from "./ui/notices";
import { QueryBox } from "./ui/query-box";
import { href, navigate, searchHref, usePlace } from "./ui/router";
import { Empty, Failure } from "./ui/states";
import { switchTheme } from "./ui/theme";

const SECTIONS = [
  { path: "", name: "Overview", key: "o", hasProduct: true },
  { path: "search", name: "Search", key: "s" },
  { path: "compare", name: "Compare", key: "c", hasProduct: true },
  { path: "symbols", name: "Symbols", key: "y" },
  { path: "settings", name: "Settings", key: "t" },
];

const PAGES = new Map<string, (props: { id: string }) => VNode>([
  ["", OverviewPage],
  ["groups", GroupPage],
  ["crashes", CrashPage],
  ["search", SearchPage],
  ["compare", ComparePage],
  ["symbols", SymbolsPage],
  ["settings", SettingsPage],
  ["setup", SetupPage],
]);

function showShortcuts(): void {
  const all: [string, string][] = [
    ["j k", "Next and previous row"],
    ["Enter", "Open it"],
    ["x", "Select it"],
    ...listShortcuts(),
  ];
  openDialog(
    "Keys on this page",
    <dl class="shortcuts">
      {all.map(([keys, about]) => (
        <div>
          <dt>
            {keys.split(" ").map((key) => (
              <kbd>{key}</kbd>
            ))}
          </dt>
          <dd>{about}</dd>
        </div>
      ))}
    </dl>,
  );
}

function Masthead({ path }: { path: string }): VNode {
  const { name, role } = session.value ?? {};
  const product = usePlace().params.get("product");
  return (
    <header class="masthead">
      <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the content
      </button>
      <a class="brand" href={href("")}>
        <img src="assets/icon.svg" alt="" width="22" height="22" />
        Unspool
      </a>
      <nav aria-label="Sections">
        {SECTIONS.map((section) => (
          <a
            href={href(section.path, section.hasProduct ? { product } : {})}
            aria-current={section.path === path ? "page" : undefined}
            {...shortcut(`g ${section.key}`, section.name)}
          >
            {section.name}
          </a>
        ))}
      </nav>
      {path !== "search" && (
        <QueryBox
          key={path}
          label="Search crashes"
          placeholder="Crash id, email or query"
          keys="/"
          value=""
          onSubmit={(q) => navigate(searchHref(q))}
        />
      )}
      <div class="tools">
        <button
          class="quiet from-tablet"
          aria-label="Keys"
          onClick={showShortcuts}
          {...shortcut("?", "List the keys")}
        >
          <Icon name="keyboard" />
        </button>
        <button
          class="quiet"
          aria-label="Switch theme"
          onClick={switchTheme}
          {...shortcut("t", "Switch theme")}
        >
          <Icon name="theme" />
        </button>
        {name && (
          <button
            class="quiet"
            aria-label="Sign out"
            title={`Sign out ${name} (${role ?? ""})`}
            onClick={() => void signOut().catch(notifyFailure)}
          >
            <Icon name="leave" />
          </button>
        )}
      </div>
    </header>
  );
}

/** Unlike decodeURIComponent, it takes whatever a URL can hold. */
const decoded = (segment: string): string => new URLSearchParams(`_=${segment}`).get("_") ?? "";

function Main({ path }: { path: string }): VNode {
  const [fault] = useErrorBoundary(reportError) as [unknown, unknown];
  const [name = "", id = ""] = path.split("/");
  const Page = PAGES.get(name);
  if (fault) return <Failure error={fault} />;
  return Page ? <Page id={decoded(id)} /> : <Empty title="There is no such page" />;
}

function Workspace(): VNode {
  const { path } = usePlace();
  const main = useRef<HTMLElement>(null);
  // As a page that was loaded afresh would, for those who use the keyboard or a screen reader.
  const firstPath = useRef<string | null>(path);
  useLayoutEffect(() => {
    if (path === firstPath.current) return;
    firstPath.current = null;
    closeDialog();
    main.current?.focus({ preventScroll: true });
  }, [path]);
  useEffect(() => closeDialog, []);
  return (
    <>
      <Masthead path={path} />
      <main ref={main} tabIndex={-1}>
        <Main key={path} path={path} />
      </main>
      <Dialog />
      <Notices />
    </>
  );
}

export function App(): VNode | null {
  const known = useObserved(session);
  const { error } = useLoad(known ? null : "session", () => takeInvitation().then(findSession));
  if (known) return may("read") ? <Workspace /> : <SignInPage />;
  return <main>{error !== undefined && <Failure error={error} />}</main>;
}
