import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";
import { contrast } from "../src/model/contrast";
import { csvLine } from "../src/model/csv";
import { age, percent, size } from "../src/model/format";
import { layersOf } from "../src/model/series";

function isUnusual(count, crashes, usual, others, field = "gpu") {
  const of = (n, all) => ({ field, crashes: all, values: [{ value: "A", count: n }] });
  return contrast(of(count, crashes), of(usual, others))[0].isUnusual;
}

test("a value is unusual if it is much more common here, and not by chance", () => {
  equal(isUnusual(90, 100, 100, 1000), true);
  equal(isUnusual(2, 2, 100, 1000), false);
  equal(isUnusual(5, 10, 250, 1000), false);
  equal(isUnusual(9500, 10_000, 9000, 10_000), false);
  equal(isUnusual(100, 100, 0, 1), false);
  equal(isUnusual(100, 100, 0, 0), false);
  equal(isUnusual(90, 100, 100, 1000, "message"), false);
});

test("the chart's layers add up to the whole", () => {
  const lines = [1, 2, 3, 4, 5, 6, 10].map((n) => [`1.${n}`, [n]]);
  const layers = layersOf([40], [...lines, ["", [4]]]);
  deepEqual(
    layers.map(({ name }) => name),
    [null, "1.2", "1.3", "1.4", "1.5", "1.6", "1.10"],
  );
  deepEqual(layers[0].counts, [10]);
});

test("a cell is never a formula", () => {
  const crash = {
    id: "=1+1",
    crashed_at: " @x",
    product: 'a,"b"',
    version: "x;=1",
    install_id: "＝1",
    signature: "-",
  };
  const group = { id: 2, status: "open", regressed_at: "2026-01-31T12:00:00Z", fixed_in: "1" };
  equal(csvLine({ ...crash, group }), `'=1+1,' @x,"a,""b""","x;=1",'＝1,2,regressed,1,'-\r\n`);
});

test("figures are not rounded into falsehood", () => {
  deepEqual([0, 0.001, 0.5, 0.999, 1].map(percent), ["0%", "<1%", "50%", ">99%", "100%"]);
  deepEqual([0, 1023, 1536, 2 ** 30].map(size), ["0 bytes", "1023 bytes", "1.5 KiB", "1.0 GiB"]);
  const noon = Date.parse("2026-01-31T12:00:00Z") / 1000;
  const ages = [-86_400, -5, 90, 3 * 86_400].map((ago) => age("2026-01-31T12:00:00Z", noon + ago));
  deepEqual(ages, ["2026-01-31", "just now", "1 min ago", "3 days ago"]);
});
