import { deepEqual, equal, match } from "node:assert/strict";
import { test } from "node:test";
import { briefName as brief, briefNameParts, briefPath } from "../src/model/names";
import { sourceUrl } from "../src/model/source-link";
import { foldSystem, groupThreads, remediesFor, stackRows, whyCut } from "../src/model/stack";
import { threadAsText } from "../src/model/ticket";

/** A name that starts with _ is the system's, and "a<b" is a inlined into b. */
function thread(names, members = {}) {
  const place = (name) => ({ function: name, file: null, line: null, in_app: name[0] !== "_" });
  const frames = names.split(" ").map((calls) => {
    const places = calls.split("<").map(place);
    return { ...places.pop(), inlines: places, pc: calls, sp: "0x1", trust: "cfi", module: "m" };
  });
  return { thread_id: 1, frames, frames_omitted: 0, stop_reason: "end_of_stack", ...members };
}

const outline = (rows) =>
  rows.map((row) => row.name ?? `[${row.kind} ${row.calls?.length ?? row.frames}]`).join(" ");
const folded = (names) => outline(foldSystem(stackRows(thread(names), true), new Set()));

test("runs of system frames fold, but not one alone, nor a stack of nothing else", () => {
  equal(folded("_a _b own _c main _d _e _f"), "[system 2] own _c main [system 3]");
  equal(folded("_a _b _c"), "_a _b _c");
});

test("an inlined call is never shown without its frame", () => {
  equal(folded("_a lambda<_invoke _b _c"), "_a lambda _invoke [system 2]");
  equal(folded("_at<_check<own main"), "[system 2] own main");
});

test("a tower of inlined calls keeps its ends", () => {
  const tower = [...Array(61).keys()].map((n) => `f${n}`).join("<");
  equal(folded(tower), "f0 f1 f2 f3 f4 [inlines 51] f56 f57 f58 f59 f60");
});

test("a frame that gave the signature does not fold", () => {
  const crashed = thread("_a _b _c main");
  const rows = foldSystem(stackRows(crashed, true), new Set([crashed.frames[2]]));
  equal(outline(rows), "[system 2] _c main");
});

test("recursion is shown once, and frames keep their numbers past a gap", () => {
  equal(folded("x a b a b a b a b a main"), "x a b [repeat 6] a main");
  equal(folded("a a a main"), "a a a main");
  const cut = thread("a a a a a b main", { frames_omitted: 95, frames_omitted_at: 5 });
  equal(outline(stackRows(cut, false)), "a a a a a [omitted 95] b main");
  match(threadAsText(cut), /0 {2}a .*above, 4 more times.*95 frames left out\n 100 {2}b/s);
});

test("a cut stack says why, and names the file that would mend it", () => {
  const modules = [{ filename: "m", missing_symbols: true }];
  const cut = thread("a b", { stop_reason: "no_unwind_info" });
  equal(whyCut(cut), "there are no unwind tables for this part of m");
  deepEqual(remediesFor(cut, modules), [{ module: modules[0], gives: "the rest" }]);
  equal(whyCut(thread("a")), null);
  deepEqual(remediesFor(thread("a"), modules), []);
  const damaged = thread("a", { stop_reason: "bad_unwind_info" });
  deepEqual(remediesFor(damaged, [{ filename: "m", missing_symbols: false }]), []);
});

test("the crashing thread comes first and alone, even if others are like it", () => {
  const threads = ["a", "b", "a", "a"].map((names, id) => thread(names, { thread_id: id }));
  const ids = groupThreads(threads, 2).map((group) => group.map((each) => each.thread_id));
  deepEqual(ids, [[2], [0, 3], [1]]);
});

test("a long name loses its brackets' contents, and nothing else", () => {
  const long = "std::vector<int, std::allocator<int> >, std::vector<long, std::allocator<long> >";
  equal(brief("Grid<int>::row(int) const"), "Grid<int>::row(int) const");
  equal(brief(`Grid<${long}>::row(int) const`), "Grid<…>::row(int) const");
  equal(
    brief(`(anonymous namespace)::operator<<(${long})`),
    "(anonymous namespace)::operator<<(…)",
  );
  equal(brief(`Less::operator()(${long})`), "Less::operator()(…)");
  equal(brief(`<Vec<${long}> as Drop>::drop`), "<Vec<…> as Drop>::drop");
  equal(brief(`cut<${long}`), "cut<…>");
  equal(briefNameParts("<a>b".repeat(1000)).length, 25);
  equal(brief("x".repeat(4096)), `${"x".repeat(240)}…`);
  match(threadAsText(thread(`f(${"x".repeat(99)})`)), / f\(…\) /);
  equal(briefPath("C:\\build\\shop\\src\\main.c"), "…/src/main.c");
});

test("a source link stays inside its repository", () => {
  const url = "https://git.example/{commit}/{file}#L{line}";
  const link = (file, prefix = "", commit = "v 1", inApp = true) =>
    sourceUrl([{ product: null, prefix, url }], { file, line: 7, inApp }, { commit });
  equal(link("./src/a#b.c"), "https://git.example/v%201/src/a%23b.c#L7");
  equal(link("../../../other/repo/x.c"), "https://git.example/v%201/other/repo/x.c#L7");
  equal(link("D:\\ci\\41\\out\\..\\x.c", "D:/ci/*/"), "https://git.example/v%201/x.c#L7");
  equal(link("/srcs/x.c", "/src"), null);
  equal(link("x.c", "", ".."), null);
  equal(link("x.c", "", "v1", false), null);
  const inherited = [{ product: null, prefix: "", url: `${url}{constructor}` }];
  equal(sourceUrl(inherited, { file: "x.c", line: 1, inApp: true }, { commit: "1" }), null);
});
