// The lines to paste into each tool, as in docs/clients.md.

export interface Site {
  url: string;
  product: string;
  /** Null if the server takes crashes without one. */
  submitKey: string | null;
  symbolsKey: string;
}

export interface Snippet {
  tool: string;
  where: string;
  text: string;
}

const inShell = (text: string): string =>
  /^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
const inCode = (text: string): string => JSON.stringify(text);

export function reporterSnippets({ url, product, submitKey }: Site): Snippet[] {
  const submit = `${url}/submit${submitKey ? `?key=${submitKey}` : ""}`;
  // A DSN must have a key, and an open server ignores a wrong one.
  const dsn = `${url.replace("://", `://${submitKey ?? "open"}@`)}/1`;
  return [
    {
      tool: "Crashpad",
      where: "Where the application starts:",
      text: `database->GetSettings()->SetUploadsEnabled(true);
client.StartHandler(handler, database_path, {},
    ${inCode(submit)},
    {{"prod", ${inCode(product)}}, {"ver", "1.0"}},
    {"--no-rate-limit"}, true, false);`,
    },
    {
      tool: "Electron",
      where: "In the main process:",
      text: `crashReporter.start({ submitURL: ${inCode(submit)} })`,
    },
    {
      tool: "sentry-native",
      where: "Before sentry_init:",
      text: `sentry_options_set_dsn(options, ${inCode(dsn)});
sentry_options_set_release(options, ${inCode(`${product}@1.0`)});`,
    },
    {
      tool: "Breakpad",
      where: "For each minidump:",
      text: `minidump_upload -p ${inShell(product)} -v 1.0 crash.dmp \\
    ${inShell(submit)}`,
    },
    {
      tool: "Firefox",
      where: "In application.ini:",
      text: `[Crash Reporter]\nEnabled=1\nServerURL=${submit}`,
    },
    {
      tool: "curl",
      where: "For a minidump or a core:",
      text: `curl -F upload_file_minidump=@crash.dmp -F version=1.0 \\
    ${inShell(submit)}`,
    },
    {
      tool: "unspool",
      where: "For a program that has no reporter:",
      text: `export UNSPOOL_URL=${inShell(url)}${submitKey ? `\nexport UNSPOOL_TOKEN=${submitKey}` : ""}
unspool run --annotate version=1.0 -- ./your-program`,
    },
    {
      tool: "libunspool-capture",
      where: "For a program that is to send its own crashes:",
      text: `export UNSPOOL_URL=${inShell(url)}${submitKey ? `\nexport UNSPOOL_TOKEN=${submitKey}` : ""}
export UNSPOOL_SPOOL=crashes UNSPOOL_SENDER='unspool submit --spool .'
LD_PRELOAD=libunspool-capture.so ./your-program`,
    },
  ];
}

export function uploaderSnippets({ url, product, symbolsKey }: Site): Snippet[] {
  return [
    {
      tool: "unspool",
      where: "After each release build:",
      text: `export UNSPOOL_URL=${inShell(url)}
export UNSPOOL_TOKEN=${symbolsKey}
unspool symbols upload build/`,
    },
    {
      tool: "sentry-cli",
      where: "After each release build:",
      text: `export SENTRY_URL=${inShell(url)}
export SENTRY_AUTH_TOKEN=${symbolsKey}
sentry-cli debug-files upload -o any -p ${slugOf(product)} --wait build/`,
    },
    {
      tool: "sym_upload",
      where: "For each file that dump_syms makes:",
      text: `sym_upload -p sym-upload-v2 -k ${symbolsKey} \\
    app.sym ${inShell(url)}`,
    },
  ];
}

/** As a token or a Sentry project may be called. */
export const slugOf = (product: string): string =>
  (product.match(/[a-z\d]+/gi) ?? ["app"]).join("-").slice(0, 40);
