import { CachePolicy } from "./cache-policy";
import { reader, real, refusal, whole } from "./checks";

export interface HotCacheOptions<V> {
  /** The most values to keep. By default 1,000, or no limit if there is one in bytes. */
  maxEntries?: number;
  /** The most bytes to keep, as `sizeOf` measures them. An entry counts as at least 256. */
  maxBytes?: number;
  /** The bytes of an entry. It goes with `maxBytes`. */
  sizeOf?: (key: string, value: V) => number;
  /** Stores a value only if its key is hot, by `topK` and `minCount`. By default false. */
  hotOnly?: boolean;
  /** How long a value is served from memory, from the start of its load. By default 1,500. */
  timeToLiveMs?: number;
  /** Gives each value a time to live of its own, in place of `timeToLiveMs`. */
  expireAfterMs?: (key: string, value: V) => number;
  /**
   * The age from which a read also starts a load in the background, shortened at random by up to
   * 20%. By default two thirds of the time to live, and at most all of it.
   */
  refreshAfterMs?: number;
  /** For how much longer, at most, a value may stand in for a load. By default 300,000. */
  staleIfErrorMs?: number;
  /** How long a reader waits for a load when it could have an old value. By default 400. */
  staleIfSlowMs?: number;
  /** How long a load may take before it counts as failed. By default 10,000. */
  loadTimeoutMs?: number;
  /**
   * For a loader that reads another cache: how many milliseconds old a value is as it arrives.
   * One that is older than the value in memory, or too old to keep, is returned but not stored.
   */
  ageOf?: (key: string, value: V) => number;
  /** How many keys can be hot at once: 1 to 16,000. By default `maxEntries`, or 1,000. */
  topK?: number;
  /** The count of reads from which a key in the top K is hot. By default 3. */
  minCount?: number;
  /** How often the counts of the hot list halve. By default 20,000. */
  halfLifeMs?: number;
}

const DEFAULT_ENTRIES = 1000;
const MAX_K = 16_000;
/** A timer that is set for longer fires at once. */
const MAX_WAIT_MS = 2 ** 31 - 1;

/** @internal The options, checked and with their defaults. */
export function settingsOf<V>(options: HotCacheOptions<V>) {
  const read = reader(options, [
    "maxEntries",
    "maxBytes",
    "sizeOf",
    "hotOnly",
    "timeToLiveMs",
    "expireAfterMs",
    "refreshAfterMs",
    "staleIfErrorMs",
    "staleIfSlowMs",
    "loadTimeoutMs",
    "ageOf",
    "topK",
    "minCount",
    "halfLifeMs",
  ]);
  const range = (least: number, most?: number) => (name: string, value: unknown) =>
    whole(name, value, most, least);
  const measure = (name: string, value: unknown) => {
    if (typeof value !== "function") throw refusal(name, "a function", value);
    return value as (key: string, value: V) => number;
  };

  const [maxEntries, maxBytes] = [read("maxEntries", whole), read("maxBytes", whole)];
  const sizeOf = read("sizeOf", measure);
  if ((maxBytes === undefined) !== (sizeOf === undefined)) {
    throw new TypeError("maxBytes and sizeOf must be given together");
  }
  const { hotOnly = false } = options;
  if (typeof hotOnly !== "boolean") throw refusal("hotOnly", "true or false", hotOnly);

  const refreshMs = read("refreshAfterMs", whole);
  const extraMs = read("staleIfErrorMs", whole) ?? 300_000;
  const living = (usableMs: number) => {
    const freshMs = Math.min(refreshMs ?? Math.ceil(usableMs / 1.5), usableMs);
    const keepMs = Math.min(usableMs + extraMs, Number.MAX_SAFE_INTEGER);
    return new CachePolicy({ freshMs, usableMs, keepMs });
  };
  const [policy, expiry] = [
    living(read("timeToLiveMs", whole) ?? 1500),
    read("expireAfterMs", measure),
  ];
  const ownMs = (ageMs: number) =>
    Math.floor(real("the result of expireAfterMs", Math.max(ageMs, 0), Infinity));
  return {
    maxEntries: maxEntries ?? (sizeOf ? Infinity : DEFAULT_ENTRIES),
    maxBytes,
    hotOnly,
    sizeOf,
    ageOf: read("ageOf", measure),
    policyOf: (key: string, value: V) =>
      expiry ? living(Math.min(ownMs(expiry(key, value)), Number.MAX_SAFE_INTEGER)) : policy,
    staleIfSlowMs: read("staleIfSlowMs", range(0, MAX_WAIT_MS)) ?? 400,
    loadTimeoutMs: read("loadTimeoutMs", range(1, MAX_WAIT_MS)) ?? 10_000,
    k: read("topK", range(1, MAX_K)) ?? Math.min(Math.max(maxEntries ?? DEFAULT_ENTRIES, 1), MAX_K),
    minCount: read("minCount", whole) ?? 3,
    halfLifeMs: read("halfLifeMs", range(1)) ?? 20_000,
  };
}
