import assert from "node:assert/strict";
import { test } from "node:test";
import { HotCache } from "../../wasm/npm/dist/node.mjs";

const settled = () => new Promise(setImmediate);
const never = () => new Promise(() => {});
const unused = () => assert.fail("it loaded");
const down = () => Promise.reject(new Error("down"));

/** A cache that lists a key from its first read, and a function that moves its clock. */
function setUp(t, options = {}) {
  let nowMs = 0;
  t.mock.method(performance, "now", () => nowMs);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const pass = async (ms) => {
    await settled();
    nowMs += ms;
    t.mock.timers.tick(ms);
    await settled();
  };
  return { cache: new HotCache({ minCount: 1, ...options }), pass };
}

/** A loader that ends when the test says so. */
function slow() {
  const loader = () => new Promise((resolve, reject) => Object.assign(loader, { resolve, reject }));
  return loader;
}

test("with hotOnly, a scan stores nothing and evicts nothing", async (t) => {
  const { cache } = setUp(t, { hotOnly: true, minCount: undefined, maxEntries: 1 });
  for (let read = 0; read < 100; read += 1) await cache.get("hot", (key) => key);
  for (let id = 0; id < 500; id += 1) assert.equal(await cache.get(`cold:${id}`, () => id), id);
  assert.deepEqual(await cache.getWithSource("hot", unused), { value: "hot", source: "cache" });
  assert.deepEqual(cache.hotKeys(), [{ key: "hot", count: 101 }]);
  const counters = { hits: 98, misses: 503, stale: 0, loads: 503, failedLoads: 0, entries: 1 };
  assert.deepEqual(cache.stats(), counters);
});

test("readers who miss together share one load, and its error, which is not stored", async (t) => {
  const { cache } = setUp(t);
  const failed = await Promise.allSettled([cache.get("a", down), cache.get("a", unused)]);
  assert.equal(failed[0].reason.message, "down");
  assert.equal(failed[1].reason, failed[0].reason);
  await assert.rejects(cache.get("a", unused), /it loaded/);
  const reads = [cache.getWithSource("a", () => undefined), cache.getWithSource("a", unused)];
  assert.deepEqual(await Promise.all(reads), [
    { value: undefined, source: "load" },
    { value: undefined, source: "shared-load" },
  ]);
  assert.equal(await cache.get("a", unused), undefined);
  assert.deepEqual([cache.stats().loads, cache.stats().failedLoads], [3, 2]);
});

test("an ageing value is served while one load refreshes it", async (t) => {
  const { cache, pass } = setUp(t);
  await cache.get("a", () => "old");
  await pass(799);
  await cache.get("a", unused);
  await pass(201);
  assert.equal(await cache.get("a", down), "old");
  await settled();
  const [refresh, kept] = [slow(), []];
  const context = { waitUntil: (load) => kept.push(load) };
  assert.equal(await cache.get("a", refresh, context), "old");
  assert.equal(await cache.get("a", unused, context), "old");
  refresh.resolve("new");
  await Promise.all(kept);
  assert.equal(await cache.get("a", unused), "new");
  assert.deepEqual([kept.length, cache.stats().loads, cache.stats().failedLoads], [1, 3, 1]);
});

test("a value's age counts from the start of its load", async (t) => {
  const { cache, pass } = setUp(t);
  const loader = slow();
  const read = cache.get("a", loader);
  await pass(1500);
  loader.resolve("old");
  assert.equal(await read, "old");
  assert.equal(await cache.get("a", () => "new"), "new");
});

test("an old value stands in for a load that fails or is slow, until it expires", async (t) => {
  const { cache, pass } = setUp(t);
  await cache.get("a", () => "old");
  await pass(1500);
  assert.deepEqual(await cache.getWithSource("a", down), { value: "old", source: "stale" });

  const [loader, answers] = [slow(), []];
  cache.getWithSource("a", loader).then((answer) => answers.push(answer));
  await pass(399);
  assert.deepEqual(answers, []);
  await pass(1);
  assert.deepEqual(answers, [{ value: "old", source: "stale" }]);
  loader.resolve("new");
  await settled();
  assert.equal(await cache.get("a", unused), "new");

  await pass(301_500);
  await assert.rejects(cache.get("a", down), /down/);
  assert.deepEqual([cache.stats().stale, cache.stats().entries], [2, 0]);
});

test("with no time for stale values, none is served", async (t) => {
  const { cache, pass } = setUp(t, { timeToLiveMs: 90, staleIfErrorMs: 0 });
  await cache.get("a", () => "old");
  await pass(89);
  assert.equal(await cache.get("a", down), "old");
  await pass(1);
  await assert.rejects(cache.get("a", down), /down/);
});

for (const [name, invalidate] of Object.entries({
  invalidate: (cache) => cache.invalidate("a"),
  invalidateAll: (cache) => cache.invalidateAll(),
})) {
  test(`a slow load does not undo ${name}`, async (t) => {
    const { cache } = setUp(t);
    const [before, after] = [slow(), slow()];
    const early = cache.get("a", before);
    invalidate(cache);
    const late = cache.get("a", after);
    before.resolve("old");
    assert.equal(await early, "old");
    assert.equal(cache.has("a"), false);
    const joined = cache.get("a", unused);
    after.resolve("new");
    assert.deepEqual([await late, await joined, cache.has("a")], ["new", "new", true]);
  });

  test(`after ${name}, the old value is not served as stale`, async (t) => {
    const { cache, pass } = setUp(t);
    await cache.get("a", () => "old");
    await pass(1500);
    const loader = slow();
    const read = assert.rejects(cache.get("a", loader), /down/);
    invalidate(cache);
    await pass(400);
    loader.reject(new Error("down"));
    await read;
  });
}

test("a loader that invalidates its own key is not stored", async (t) => {
  const { cache } = setUp(t);
  await cache.get("a", (key) => cache.invalidate(key));
  assert.equal(cache.has("a"), false);
});

test("a load that hangs times out, and its late value is dropped", async (t) => {
  const { cache, pass } = setUp(t);
  const hung = slow();
  const first = assert.rejects(cache.get("a", hung), { name: "TimeoutError" });
  await pass(9000);
  const second = assert.rejects(cache.get("a", unused), /more than 10000 ms/);
  await pass(1000);
  await Promise.all([first, second]);
  assert.equal(await cache.get("a", () => "new"), "new");
  hung.resolve("old");
  await settled();
  assert.deepEqual([await cache.get("a", unused), cache.stats().failedLoads], ["new", 1]);
});

test("a refresh that vanishes does not hold up its key", async (t) => {
  const { cache, pass } = setUp(t);
  await cache.get("a", () => "old");
  await pass(1000);
  await cache.get("a", never);
  await pass(10_000);
  assert.equal(await cache.get("a", () => "new"), "new");
});

test("counts fade by themselves, and new keys take the place of old ones", async (t) => {
  const { cache, pass } = setUp(t, { topK: 1, minCount: 3 });
  for (let read = 0; read < 64; read += 1) await cache.get("old", () => 1);
  await pass(19_999);
  assert.deepEqual(cache.hotKeys(), [{ key: "old", count: 64 }]);
  await pass(20_002);
  assert.deepEqual(cache.hotKeys(), [{ key: "old", count: 16 }]);
  await pass(1e9);
  for (let read = 0; read < 3; read += 1) await cache.get("new", () => 1);
  assert.deepEqual([cache.hotKeys(), cache.has("new")], [[{ key: "new", count: 3 }], true]);
});

test("a value without hits makes way, by entries or by bytes", async (t) => {
  setUp(t);
  const sizeOf = (_, bytes) => bytes;
  for (const limit of [{ maxEntries: 2 }, { maxBytes: 2500, sizeOf }]) {
    const cache = new HotCache({ hotOnly: true, minCount: 1, topK: 10, ...limit });
    for (const key of "abac") await cache.get(key, () => 1000);
    assert.equal([..."abc"].filter((key) => cache.has(key)).join(""), "ac");
  }
  const cache = new HotCache({ minCount: 1, maxBytes: 1024, sizeOf });
  for (const key of "abcdef") await cache.get(key, () => 0);
  assert.equal(await cache.get("huge", () => 1025), 1025);
  assert.deepEqual([cache.has("huge"), cache.stats().entries], [false, 4]);
  cache.invalidateAll();
  await cache.get("whole", () => 1024);
  assert.equal(cache.has("whole"), true);
});

test("a new key is stored at once, and neither a scan nor a loop pushes out what is read often", async (t) => {
  const { cache } = setUp(t, { maxEntries: 100 });
  for (let read = 0; read < 5250; read += 1) await cache.get(`loop:${read % 105}`, String);
  assert.ok(cache.stats().hits > 0.9 * 5250, `${cache.stats().hits}`);
  for (let id = 0; id < 3000; id += 1) await cache.get(`cold:${id}`, String);
  const kept = Array.from({ length: 105 }, (_, id) => cache.has(`loop:${id}`)).filter(Boolean);
  assert.ok(kept.length >= 95 && cache.has("cold:2999") && cache.stats().entries === 100);
});

test("getMany makes one load of the keys that neither memory nor another load has", async (t) => {
  const { cache, pass } = setUp(t);
  const [other, calls] = [slow(), []];
  const load = (keys) => calls.push(keys) && keys.filter((it) => it !== "x").map((it) => [it, 1]);
  await cache.get("a", () => "held");
  cache.get("b", other);
  const many = cache.getMany(["a", "b", "c", "x", "c", "d"], load);
  other.resolve("shared");
  assert.deepEqual(Object.fromEntries(await many), { a: "held", b: "shared", c: 1, d: 1 });
  assert.deepEqual(calls, [["c", "x", "d"]]);
  assert.equal((await cache.getMany(["c", "d"], unused)).size, 2);

  await pass(2000);
  assert.deepEqual([...(await cache.getMany(["c", "d"], down)).values()], [1, 1]);
  await assert.rejects(cache.getMany(["c", "new"], down), /down/);
  const [none, own] = [cache.getMany(["c"], () => []), cache.get("c", down)];
  await assert.rejects(own, /down/);
  assert.deepEqual([(await none).size, cache.has("c")], [0, false]);
  await assert.rejects(cache.getMany("abc", unused), /a list of strings/);
  for (const broken of [() => {}, () => [{ id: "y" }], () => [[7, 1]]]) {
    await assert.rejects(cache.getMany(["y"], broken), /a loader of many/);
  }
});

test("each value can have a lifetime of its own", async (t) => {
  const { cache, pass } = setUp(t, { expireAfterMs: (_, ms) => ms, staleIfErrorMs: 0 });
  await Promise.all([-1, 30.5, 30_000, Infinity].map((ms) => cache.get(`${ms}`, () => ms)));
  await pass(10_000);
  assert.equal(await cache.get("30.5", () => 1), 1);
  assert.deepEqual([await cache.get("30000", unused), cache.has("Infinity")], [30_000, true]);
});

test("a value from another cache keeps its age", async (t) => {
  const { cache } = setUp(t, { ageOf: (_, ageMs) => ageMs });
  assert.equal(await cache.get("a", () => Infinity), Infinity);
  assert.equal(cache.has("a"), false);
  await cache.get("a", () => 1501);
  assert.equal(await cache.get("a", () => 2000), 2000);
  assert.deepEqual(await cache.getWithSource("a", down), { value: 1501, source: "stale" });
});

test("a bad option or argument is an Error that names it", async () => {
  for (const options of [
    { ttl: 1 },
    { maxEntries: -1 },
    { maxBytes: 1 },
    { sizeOf: () => 1 },
    { ageOf: 1 },
    { hotOnly: 1 },
    { expireAfterMs: 1 },
    { topK: 0 },
    { halfLifeMs: 0 },
    { timeToLiveMs: "1" },
    { loadTimeoutMs: 2 ** 31 },
  ]) {
    assert.throws(() => new HotCache(options), new RegExp(Object.keys(options)[0]));
  }
  const cache = new HotCache({ minCount: 1, maxBytes: 1000, sizeOf: () => Number.NaN });
  await assert.rejects(cache.get(7, unused), /a key must be a string/);
  await assert.rejects(cache.get("a".repeat(8193), unused), /8192 bytes/);
  await assert.rejects(cache.get("a"), /a loader/);
  await assert.rejects(cache.get("a", unused, {}), /waitUntil/);
  await assert.rejects(cache.get("a", String), /sizeOf/);
  assert.throws(() => cache.invalidate(7), /a key/);
});
