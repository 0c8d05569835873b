import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";
import { draftAt } from "../src/model/completion";
import { groupNamedBy, idsIn, loneIdIn, namesOneCrash } from "../src/model/pasted";
import { allOf, annotationTerm, compareVersions, partition, term } from "../src/model/query";

const ID = "0b6f3c1e-8a2d-4c7b-9e10-5d4f6a7b8c9d";

test("a value in a query matches only itself", () => {
  equal(term("version", "1.0-rc1"), "version:1.0-rc1");
  equal(term("version", ">1"), 'version:">1"');
  equal(term("build type", 'a* "b" \\'), '"build type":"a\\* \\"b\\" \\\\"');
  equal(term("-x", "OR"), '"-x":OR');
  equal(term("gpu", ""), "-gpu:*");
  equal(term("share", "//host/x"), 'share:"//host/x"');
  equal(annotationTerm("Status", "ok", ["status"]), "annotation.Status:ok");
  equal(annotationTerm("version", "1", ["version"]), "version:1");
});

test("the draft is the term at the caret", () => {
  const draft = (marked) => draftAt(marked.replace("|", ""), marked.indexOf("|"));
  deepEqual(draft("os:linux -ver|"), { start: 10, end: 13, field: null, typed: "ver" });
  deepEqual(draft('gpu:"Intel U|HD" x'), { start: 4, end: 15, field: "gpu", typed: "Intel U" });
  deepEqual(draft("Version:>=1|"), { start: 10, end: 11, field: "version", typed: "1" });
  deepEqual(draft("a |"), { start: 2, end: 2, field: null, typed: "" });
  equal(draft('"build type":|').field, "build type");
  equal(draft("std::vec|").field, null);
});

test("an id is told from a search that happens to find one crash", () => {
  for (const id of [
    ID,
    `Crash ID: ${ID}`,
    `bp-${ID}.`,
    `https://x/crashes/${ID}?tab=a`,
    "0b6f3c",
    `\`${ID}\`\u200b`,
  ])
    equal(namesOneCrash(id), true, id);
  for (const other of ["ann@example.com", `install_id:${ID}`, `${ID} os:linux`, "decode", ""])
    equal(namesOneCrash(other), false, other);
  deepEqual(idsIn(`From ann@example.com: it died (bp-${ID}).`), [ID, "ann@example.com"]);
});

test("what was pasted and found nothing may still name one thing", () => {
  for (const text of [`Crash ${ID}`, `ID: ${ID}`, `It crashed: at 10:32, id ${ID}`])
    equal(loneIdIn(text), ID);
  for (const text of [
    ID,
    `install_id:${ID} os:linux`,
    `${ID} -parse_row`,
    "ann@example.com SIGFPE",
    "a b",
  ])
    equal(loneIdIn(text), null);
  deepEqual(["#11", "Group 11", "<https://x/groups/11?period=7d>", "11"].map(groupNamedBy), [
    11,
    11,
    11,
    null,
  ]);
});

test("a typed query is taken apart by its terms, and swallows none that follow", () => {
  deepEqual(partition('a -Status:open note:"x status:y"', "status"), [
    "-Status:open",
    'a note:"x status:y"',
  ]);
  deepEqual(partition("a status:open OR status:ignored AND NOT b NOT status:x", "status"), [
    "status:open OR status:ignored NOT status:x",
    "a NOT b",
  ]);
  equal(allOf("a NOT", "product:P"), "a NOT");
  equal(allOf("a OR b", false, "product:P"), "a OR b product:P");
});

test("versions are stacked in their order", () => {
  const ordered = ["1.9", "1.10-beta.2", "1.10-beta.11", "1.10-rc1", "1.10", "1.10.1"];
  deepEqual([...ordered].reverse().sort(compareVersions), ordered);
});
