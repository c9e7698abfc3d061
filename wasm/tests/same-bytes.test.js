import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { TopK } from "./load.js";

// The stream of core/tests/format.rs.
test("wasm gives the same snapshot as native code", () => {
  const options = { k: 10, width: 24, decay: 0.8, minCount: 2, seed: 7 };
  const parts = [new TopK(options), new TopK(options)];
  let state = 1;
  for (let step = 0; step < 120_000; step++) {
    state = (state * 48_271) % 2_147_483_647;
    const id = (state >> 8) % (2 << (state % 12));
    const part = parts[Math.floor(step / 60_000)];
    part.add("k".repeat(id % 23) + id, step >= 60_000 && step % 1_000 === 999 ? state : 1);
    if (step % 100_000 === 10_000) part.fade();
  }
  parts[0].merge(parts[1]);
  const native = readFileSync(new URL("../../core/tests/data/format-1.snapshot", import.meta.url));
  assert.deepEqual(Buffer.from(parts[0].toBytes()), native);
});
