// Bundles the web UI into the files that api/web/web.c embeds.
//
// Usage: node build.js FOLDER
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { argv } from "node:process";
import { fileURLToPath, URL } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const folder = resolve(argv[2]);

// Their licences ask that every copy carry them.
const licences = ["preact", "uplot"]
  .map((name) => `${name}\n\n${readFileSync(join(here, "node_modules", name, "LICENSE"), "utf8")}`)
  .join("\n");

buildSync({
  absWorkingDir: here,
  entryPoints: { app: "src/main.tsx" },
  outdir: folder,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome117", "firefox115", "safari16.4"],
  footer: { js: `/*\n${licences}*/` },
  logLevel: "warning",
});
copyFileSync(join(here, "src/icon.svg"), join(folder, "icon.svg"));

const hash = createHash("sha256");
for (const name of ["app.js", "app.css", "icon.svg"]) {
  const content = readFileSync(join(folder, name));
  hash.update(content);
  writeFileSync(join(folder, `${name}.gz`), gzipSync(content, { level: 9 }));
}
const fingerprint = hash.digest("hex").slice(0, 16);
const page = readFileSync(join(here, "src/index.html"), "utf8");
writeFileSync(join(folder, "fingerprint"), fingerprint);
writeFileSync(join(folder, "index.html"), page.replaceAll("{fingerprint}", fingerprint));
