import assert from "node:assert/strict";
import { test } from "node:test";
import { TopK } from "./load.js";

test("keys are listed hottest first, as strings where they are UTF-8", () => {
  const top = new TopK({ k: 10 });
  top.add("a");
  top.add(new Uint8Array([0xff]), 5);
  top.add(new TextEncoder().encode("é"), 2);
  top.add("é");
  assert.deepEqual(top.list(), [
    { key: new Uint8Array([0xff]), count: 5 },
    { key: "é", count: 3 },
    { key: "a", count: 1 },
  ]);
  assert.equal(top.total(), 9);
  assert.equal(top.estimate("é"), 3);
  assert.equal(top.estimate("never added"), 0);
});

test("add tells the estimate, whether the key is hot, and whom it expelled", () => {
  const top = new TopK({ k: 1, minCount: 3 });
  assert.deepEqual(top.add("a", 2), { estimate: 2, hot: false });
  assert.deepEqual(top.add("a"), { estimate: 3, hot: true });
  assert.deepEqual(top.add("b", 50), { estimate: 50, hot: true, expelled: "a" });
});

test("a count above 2^32 reads back, and fading halves it", () => {
  const top = new TopK({ k: 10 });
  top.add("a", 2 ** 40);
  top.fade();
  assert.deepEqual(top.list(), [{ key: "a", count: 2 ** 39 }]);
});

test("a bad weight or key throws an Error and changes nothing", () => {
  const top = new TopK({ k: 10 });
  const before = top.toBytes();
  for (const weight of [Number.NaN, -1, 0.5, Number.POSITIVE_INFINITY, 2 ** 53, "3", null]) {
    assert.throws(() => top.add("a", weight), { name: "Error", message: /weight/ });
  }
  for (const key of [7, undefined, [1]]) {
    assert.throws(() => top.add(key), { name: "Error", message: /key/ });
  }
  assert.deepEqual(top.toBytes(), before);
});

test("a bad option throws an Error that names it", () => {
  assert.throws(() => new TopK(), /options/);
  assert.throws(() => new TopK({}), /\bk\b/);
  assert.throws(() => new TopK({ k: 0 }), /\bk\b/);
  assert.throws(() => new TopK({ k: 2 ** 32 + 1 }), /\bk\b/);
  assert.throws(() => new TopK({ k: 1, depth: 9 }), /depth/);
  assert.throws(() => new TopK({ k: 1, decay: "0.9" }), /decay/);
  assert.throws(() => new TopK({ k: 1, seed: -1n }), /seed/);
  assert.throws(() => new TopK({ k: 1, min_count: 3 }), /min_count/);
});

test("a snapshot restores the settings and the counts", () => {
  const settings = { k: 100, width: 100_000, depth: 5, minCount: 10 };
  const top = new TopK({ ...settings, decay: 0.92, seed: 2n ** 64n - 1n });
  top.add("a", 12);
  const copy = TopK.fromBytes(top.toBytes());
  assert.deepEqual(copy.settings(), settings);
  assert.deepEqual(copy.list(), [{ key: "a", count: 12 }]);
  assert.throws(() => TopK.fromBytes(top.toBytes().subarray(0, 20)), Error);
});

test("merging adds counts, and refuses another seed", () => {
  const [top, other] = [new TopK({ k: 10 }), new TopK({ k: 10 })];
  top.add("a", 2);
  other.add("a", 3);
  top.merge(other);
  assert.deepEqual(top.list(), [{ key: "a", count: 5 }]);
  assert.throws(() => top.merge(new TopK({ k: 10, seed: 7 })), Error);
});
