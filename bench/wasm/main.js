/** The npm package and the core in wasm, against their peers. `cargo xtask bench-wasm` runs it. */

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import bloomFilters from "bloom-filters";
import { initSync, race } from "./bindings/core.js";

// The package keeps its memory to itself, so it is noted as the module starts.
const { Instance } = WebAssembly;
let memory;
WebAssembly.Instance = class extends Instance {
  constructor(...parameters) {
    super(...parameters);
    memory = this.exports.memory;
  }
};
const { TopK } = await import("../../wasm/npm/dist/node.mjs");
WebAssembly.Instance = Instance;

const K = 100;
const KEYS = 1_000_000;
const ROUNDS = 5;

const read = (path) => readFileSync(new URL(path, import.meta.url));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const rounds = (measure) => Array.from({ length: ROUNDS }, measure);
const row = (measure, result) => console.log(`| ${measure} | ${result} |`);

let state = 1;
function random() {
  state = (state * 48_271) % 2_147_483_647;
  return state / 2_147_483_647;
}

/** Ranks from 1 to `KEYS`, by the inverse of Zipf's continuous distribution. */
function zipf(skew, events) {
  const power = 1 - skew;
  const rank = (u) => (power === 0 ? KEYS ** u : (1 + u * (KEYS ** power - 1)) ** (1 / power));
  return Array.from({ length: events }, () => Math.floor(rank(random())));
}

/** Flat strings, one for each event and not yet hashed, as from a parser. */
function texts(ids) {
  const bytes = Buffer.from(ids.map((id) => `post:${String(id).padStart(11, "0")}`).join(""));
  return ids.map((_, index) => bytes.latin1Slice(16 * index, 16 * index + 16));
}

function sizes() {
  const kilobytes = (file) =>
    (gzipSync(read(`../../wasm/npm/dist/${file}`)).length / 1000).toFixed(1);
  row("The package's wasm, gzipped", `${kilobytes("thumbup.wasm")} KB`);
  row("Its script with the wasm inside, gzipped", `${kilobytes("index.mjs")} KB`);
}

function insideWasm() {
  initSync({ module: read("bindings/core_bg.wasm") });
  const ratios = [];
  for (const skew of [0.8, 1, 1.2]) {
    const ids = BigUint64Array.from(zipf(skew, 1_000_000), BigInt);
    for (const asText of [false, true]) {
      for (const kibibytes of [16, 64, 1024]) {
        const all = rounds(() => race(ids, asText, 1024 * kibibytes));
        const [ours, ...peers] = all[0].map((_, who) => median(all.map((times) => times[who])));
        ratios.push(Math.min(...peers) / ours);
      }
    }
  }
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  const range = `${Math.min(...ratios).toFixed(2)}x to ${Math.max(...ratios).toFixed(2)}x`;
  row("Adds inside wasm, against the `heavykeeper` crate", `${mean.toFixed(2)}x (${range})`);
}

const CONTENDERS = {
  add(keys) {
    const top = new TopK({ k: K });
    for (const key of keys) top.add(key);
    return top;
  },
  addAll(keys) {
    const top = new TopK({ k: K });
    top.addAll(keys);
    return top;
  },
  map(keys) {
    const counts = new Map();
    for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
    return counts;
  },
  bloom(keys) {
    // Its last argument is the chance of a larger error, whatever its documentation says.
    const top = new bloomFilters.TopK(K, 0.0001, 0.001);
    for (const key of keys) top.add(key);
    return top;
  },
};

/** The median nanoseconds an add of each contender, taking turns. */
function time(ids, names) {
  const all = rounds(() =>
    names.map((name) => {
      const keys = texts(ids);
      gc();
      const start = performance.now();
      const result = CONTENDERS[name](keys);
      const nanoseconds = (1e6 * (performance.now() - start)) / ids.length;
      result.free?.();
      return nanoseconds;
    }),
  );
  return names.map((_, who) => median(all.map((times) => times[who])));
}

function compare(measure, ours, theirs) {
  row(measure, `${(theirs / ours).toFixed(1)}x (${ours.toFixed(0)} ns, ${theirs.toFixed(0)} ns)`);
}

function againstBloomFilters() {
  const ids = zipf(1, 100_000);
  compare("`add` from Node, against `bloom-filters`", ...time(ids, ["add", "bloom"]));
  const keys = texts(ids);
  const exact = CONTENDERS.map(keys);
  const least = [...exact.values()].sort((a, b) => b - a)[K - 1];
  const lists = [
    Array.from(CONTENDERS.add(keys).list(), ({ key }) => key),
    Array.from(CONTENDERS.bloom(keys).values(), ({ value }) => value),
  ];
  const above = (list) => list.filter((key) => exact.get(key) > least).length;
  const tied = (list) => list.filter((key) => exact.get(key) === least).length;
  // Keys that tie for the last places fill only those, as in the native benchmark.
  const tiedPlaces = K - above([...exact.keys()]);
  const found = lists.map((list) => above(list) + Math.min(tied(list), tiedPlaces));
  row("Of the true top 100, ours and theirs found", found.join(" and "));
}

function againstMap() {
  // Every key once, among twice as many events of Zipf 1.0.
  const ids = zipf(1, 3 * KEYS).map((id, index) => (index % 3 === 0 ? 1 + index / 3 : id));
  const [add, addAll, map] = time(ids, ["add", "addAll", "map"]);
  compare("`add`, against a `Map` of a million keys", add, map);
  compare("The same with `addAll`", addAll, map);

  const used = () => {
    gc();
    return process.memoryUsage().heapUsed;
  };
  const before = used();
  const counts = CONTENDERS.map(texts(ids));
  const [moduleBytes, mapBytes] = [memory.buffer.byteLength, used() - before];
  const figures = [moduleBytes, mapBytes].map((bytes) => `${(bytes / 1e6).toFixed(1)} MB`);
  const share = `${((100 * moduleBytes) / mapBytes).toFixed(1)}% (${figures.join(", ")})`;
  row(`The module's whole memory, against that \`Map\` of ${counts.size}`, share);
}

console.log("| Measure | Result |\n|---|--:|");
sizes();
insideWasm();
againstBloomFilters();
againstMap();
