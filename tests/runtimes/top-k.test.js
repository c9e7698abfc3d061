import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { CachePolicy, TopK } from "../../wasm/npm/dist/node.mjs";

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
    assert.throws(() => top.add("a", weight), /^TypeError: weight/);
  }
  for (const key of [7, undefined, [1]]) {
    assert.throws(() => top.add(key), /^TypeError: a key/);
  }
  for (const key of ["a".repeat(8193), "é".repeat(4097), new Uint8Array(8193)]) {
    assert.throws(() => top.add(key), /8192 bytes/);
  }
  assert.throws(() => top.addAll("abc"), /array/);
  assert.throws(() => top.merge({}), /TopK/);
  assert.throws(() => TopK.fromBytes("TUPK"), /Uint8Array/);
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
  assert.equal(copy.memoryBytes(), top.memoryBytes());
  assert.deepEqual([copy.add("b", 9).hot, copy.isHot("a")], [false, true]);
  assert.deepEqual(copy.list(), [{ key: "a", count: 12 }]);
  assert.throws(() => TopK.fromBytes(top.toBytes().subarray(0, 20)), Error);
});

test("merging adds counts, and refuses another seed", () => {
  const [top, other] = [new TopK({ k: 10 }), new TopK({ k: 10 })];
  top.add("a", 2);
  other.add("a", 3);
  top.merge(other);
  assert.deepEqual(top.list(), [{ key: "a", count: 5 }]);
  assert.throws(() => top.merge(new TopK({ k: 10, seed: 7 })), /^Error: .*seed/);
  top.merge(top);
  assert.equal(top.estimate("a"), 10);
});

test("any key comes back as it went in, singly or in a batch", () => {
  const texts = ["", "\ufeffa", "ā", "😀".repeat(30), "é".repeat(4096), "\0"];
  const keys = [...texts, runInNewContext("new Uint8Array(8192).fill(0xff)")];
  const stream = keys.flatMap((key, rank) => Array(300 - rank).fill(key));
  const [single, batched] = [new TopK({ k: 10 }), new TopK({ k: 10 })];
  for (const key of stream) single.add(key);
  // This moves the module's memory.
  new TopK({ k: 1, memory: 2 ** 26 }).free();
  batched.addAll(stream);
  assert.deepEqual(batched.toBytes(), single.toBytes());
  assert.deepEqual(
    single.list().map(({ key }) => key),
    [...texts, new Uint8Array(8192).fill(0xff)],
  );
});

test("a batch counts the keys before a bad one", () => {
  const top = new TopK({ k: 10 });
  assert.throws(() => top.addAll(["a", "a", 7, "b"]), /a key must be/);
  assert.deepEqual(top.list(), [{ key: "a", count: 2 }]);
});

test("a freed detector says so", () => {
  const top = new TopK({ k: 10 });
  top.free();
  top.free();
  assert.throws(() => top.add("a"), /freed/);
  assert.throws(() => new TopK({ k: 10 }).merge(top), /freed/);
});

test("the policy admits only hot keys, and ages entries", () => {
  const policy = new CachePolicy({ freshMs: 100, usableMs: 200, keepMs: 1000, jitterPercent: 50 });
  const offers = [{}, { hot: true }, { hot: true, origin: "write" }, { present: true }];
  assert.deepEqual(
    offers.map((offer) => policy.stores({ present: false, ...offer })),
    [false, true, false, true],
  );
  const ages = (random) =>
    [5099, 5100, 5999, 6000].map((now) => policy.freshness(policy.lifetime(5000, random), now));
  assert.deepEqual(ages(0), ["fresh", "refresh", "stale", "expired"]);
  assert.deepEqual(ages(0.9), ["refresh", "refresh", "expired", "expired"]);
  assert.throws(() => new CachePolicy({ fresh: 1 }), /freshMs/);
  assert.throws(() => new CachePolicy({ keepMs: 100 }), /rising order/);
  assert.throws(() => policy.stores({ origin: "Write", present: false }), /origin/);
  assert.throws(() => policy.lifetime(Number.NaN), /nowMs/);
});
