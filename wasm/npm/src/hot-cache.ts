/**
 * A cache that knows its hot keys, with the names and defaults of the Rust crate `thumbup-cache`.
 *
 * Nothing runs between calls: a read does the fading and tidying that have come due. The only timer
 * is that of a reader who waits for a load. In Workers a load can vanish with the request that
 * started it, so no reader relies on that request to wake it, or to clear the load away.
 */

import type { CachePolicy, Freshness, Lifetime } from "./cache-policy";
import { real, refusal, whole } from "./checks";
import { type HotCacheOptions, settingsOf } from "./hot-cache-options";
import { randomSeed, Store } from "./store";
import { TopK } from "./top-k";

/** Reads a key's value from the source. If a `get` needs it, it is called before that returns. */
export type Loader<V> = (key: string) => V | PromiseLike<V>;

/** Reads many keys at once, and gives pairs such as a `Map`'s, in any order. A key that it leaves out has no value. */
export type ManyLoader<V> = (keys: string[]) => Pairs<V> | PromiseLike<Pairs<V>>;
type Pairs<V> = Iterable<readonly [string, V]>;

/** A Worker's `ExecutionContext`, or anything else that lets work outlive a request. */
export interface LoadContext {
  waitUntil(load: Promise<unknown>): void;
}

/**
 * - `cache`: from memory, within its time to live.
 * - `load`: from this call's loader.
 * - `shared-load`: from a load that another call had started.
 * - `stale`: from memory, past its time to live, because the load failed or was slow.
 */
export type Source = "cache" | "load" | "shared-load" | "stale";

/** All but `entries` only grow. */
export interface Stats {
  /** Reads that found a value within its time to live. */
  hits: number;
  /** All other reads. */
  misses: number;
  /** The misses that were answered with an old value. */
  stale: number;
  /** Loads started, refreshes included. */
  loads: number;
  /** The loads that threw or timed out. */
  failedLoads: number;
  /** The values in memory now. */
  entries: number;
}

interface Entry<V> {
  value: V;
  lifetime: Lifetime;
  policy: CachePolicy;
}

type Answer<V> = { value: V; source: Source };

type Outcome<V> = { value: V } | { error: unknown };

interface Load<V> {
  sinceMs: number;
  /** Whether any of its readers found the key hot. */
  hot: boolean;
  reads: number;
  hasFailed: boolean;
  /** It never rejects, since a refresh has nobody to catch its error. */
  outcome: Promise<Outcome<V>>;
}

/** The error of a key that a load of many has left out. No caller sees it. */
const ABSENT = Symbol();

/** A cache that counts every read, and keeps the values of the hot keys and of recent ones. */
export class HotCache<V = unknown> {
  readonly #settings: ReturnType<typeof settingsOf<V>>;
  readonly #entries: Store<Entry<V>>;
  /** Only a load that is still here when it ends may store its value. */
  readonly #loads = new Map<string, Load<V>>();
  readonly #counters = { hits: 0, misses: 0, stale: 0, loads: 0, failedLoads: 0 };
  #top: TopK | undefined;
  #nextFadeMs = 0;

  /** An empty cache. Throws if an option is unknown or out of range. */
  constructor(options: HotCacheOptions<V> = {}) {
    this.#settings = settingsOf(options);
    this.#entries = new Store(this.#settings);
  }

  /**
   * The key's value, from memory or else from `loader`. Callers who miss together share one load,
   * and its error. It rejects only if there is no old value to give. In a Worker, pass the
   * request's `context`, so that a load goes on after the reply.
   */
  async get(key: string, loader: Loader<V>, context?: LoadContext): Promise<V> {
    return (await this.getWithSource(key, loader, context)).value;
  }

  /** As `get`, and also says where the value came from. */
  async getWithSource(
    key: string,
    loader: Loader<V>,
    context?: LoadContext,
  ): Promise<{ value: V; source: Source }> {
    check(loader, context);
    let answer = await this.#read(checked(key), loader, context);
    while (!answer) answer = await this.#wait(key, loader, { hot: false, context });
    return answer;
  }

  /**
   * As `get` for each key, with one call of `loader` for all that need a load and have none under way. A key
   * that the loader leaves out is left out of the result, loses its old value, and is asked for again next time.
   */
  async getMany(
    keys: Iterable<string>,
    loader: ManyLoader<V>,
    context?: LoadContext,
  ): Promise<Map<string, V>> {
    check(loader, context);
    if (typeof keys === "string") throw refusal("keys", "a list of strings", keys);
    const [all, wanted] = [Array.from(keys, checked), [] as string[]];
    let loaded: Promise<Map<string, V>> | undefined;
    const part = async (key: string) => {
      wanted.push(key);
      // It starts once every key has been looked up.
      loaded ??= Promise.resolve().then(async () => toMap(await loader([...wanted])));
      const values = await loaded;
      if (!values.has(key)) throw ABSENT;
      return values.get(key) as V;
    };
    const read = async (key: string) => [key, await this.#read(key, part, context)] as const;
    const answers = await Promise.all(all.map(read));
    return new Map(answers.flatMap(([key, answer]) => (answer ? [[key, answer.value]] : [])));
  }

  /** Whether the key has a value in memory, even a stale one. It does not count as a read. */
  has(key: string): boolean {
    return this.#freshness(this.#entries.peek(checked(key)), now()) !== "expired";
  }

  /**
   * Forgets the key's value. Call it after you change the source. A load that is under way still
   * answers those who wait for it, but is not stored, and no further reader joins it.
   */
  invalidate(key: string): void {
    this.#entries.delete(checked(key));
    this.#loads.delete(key);
  }

  /** As `invalidate`, for every key. What was hot stays hot. */
  invalidateAll(): void {
    this.#entries.deleteIf(() => true);
    this.#loads.clear();
  }

  /** The hot keys with their estimated counts of reads, hottest first. */
  hotKeys(): { key: string; count: number }[] {
    // Only strings went in, so only strings come out.
    return this.#detector(now()).list() as { key: string; count: number }[];
  }

  /** The counters, for your metrics. */
  stats(): Stats {
    this.#tidy(now());
    return { ...this.#counters, entries: this.#entries.size };
  }

  /** Gives nothing if a load of many leaves the key out. */
  #read(key: string, loader: Loader<V>, context?: LoadContext) {
    const nowMs = now();
    const { hot } = this.#detector(nowMs).add(key);
    const entry = this.#entries.get(key);
    const freshness = this.#freshness(entry, nowMs);
    if (entry && (freshness === "fresh" || freshness === "refresh")) {
      this.#counters.hits += 1;
      if (freshness === "refresh" && !this.#running(key, nowMs)) this.#start(key, loader, context);
      return { value: entry.value, source: "cache" } as Answer<V>;
    }
    this.#counters.misses += 1;
    return this.#wait(key, loader, { hot, hasStale: freshness === "stale", context });
  }

  async #wait(
    key: string,
    loader: Loader<V>,
    miss: { hot: boolean; hasStale?: boolean; context: LoadContext | undefined },
  ): Promise<Answer<V> | undefined> {
    const shared = this.#running(key, now());
    const load = shared ?? this.#start(key, loader, miss.context);
    load.hot ||= miss.hot;
    load.reads += 1;
    const { staleIfSlowMs, loadTimeoutMs } = this.#settings;
    const leftMs = () => load.sinceMs + loadTimeoutMs - now();
    if (miss.hasStale && !(await within(Math.min(staleIfSlowMs, leftMs()), load.outcome))) {
      const old = this.#fallBack(key);
      if (old) return old;
    }
    const outcome = (await within(leftMs(), load.outcome)) ?? this.#timeOut(key, load);
    if ("value" in outcome) return { ...outcome, source: shared ? "shared-load" : "load" };
    const old = this.#fallBack(key);
    if (old || outcome.error === ABSENT) return old;
    throw outcome.error;
  }

  #detector(nowMs: number): TopK {
    const { k, minCount, halfLifeMs } = this.#settings;
    if (this.#top === undefined) {
      this.#top = new TopK({ k, minCount, seed: randomSeed() });
      this.#nextFadeMs = nowMs + halfLifeMs;
    } else if (nowMs >= this.#nextFadeMs) {
      const fades = 1 + Math.floor((nowMs - this.#nextFadeMs) / halfLifeMs);
      for (let fade = 0; fade < fades && this.#top.total() > 0; fade += 1) this.#top.fade();
      this.#nextFadeMs += fades * halfLifeMs;
      this.#tidy(nowMs);
    }
    return this.#top;
  }

  /** Drops the expired entries and overdue loads of keys that nobody has read again. */
  #tidy(nowMs: number): void {
    this.#entries.deleteIf((entry) => this.#freshness(entry, nowMs) === "expired");
    for (const key of this.#loads.keys()) this.#running(key, nowMs);
  }

  #freshness(entry: Entry<V> | undefined, nowMs: number): Freshness {
    return entry ? entry.policy.freshness(entry.lifetime, nowMs) : "expired";
  }

  /** Looks again, since the entry may have expired or been invalidated during the wait. */
  #fallBack(key: string): Answer<V> | undefined {
    const entry = this.#entries.peek(key);
    const freshness = this.#freshness(entry, now());
    if (!entry || freshness === "expired") return undefined;
    if (freshness !== "stale") return { value: entry.value, source: "shared-load" };
    this.#counters.stale += 1;
    return { value: entry.value, source: "stale" };
  }

  #running(key: string, nowMs: number): Load<V> | undefined {
    const load = this.#loads.get(key);
    if (!load || nowMs - load.sinceMs < this.#settings.loadTimeoutMs) return load;
    this.#timeOut(key, load);
    return undefined;
  }

  #start(key: string, loader: Loader<V>, context?: LoadContext): Load<V> {
    let settle: (outcome: Promise<Outcome<V>>) => void = () => {};
    const outcome = new Promise<Outcome<V>>((resolve) => {
      settle = resolve;
    });
    const load = { sinceMs: now(), hot: false, reads: 0, hasFailed: false, outcome };
    // Registered before the loader runs, which may itself invalidate the key.
    this.#loads.set(key, load);
    this.#counters.loads += 1;
    settle(this.#run(key, loader, load));
    context?.waitUntil(outcome);
    return load;
  }

  async #run(key: string, loader: Loader<V>, load: Load<V>): Promise<Outcome<V>> {
    try {
      const value = await loader(key);
      if (this.#running(key, now()) === load) {
        this.#loads.delete(key);
        this.#store(key, value, load);
      }
      return { value };
    } catch (error) {
      if (error !== ABSENT) return this.#fail(key, load, error);
      if (this.#loads.get(key) === load) this.invalidate(key);
      return { error };
    }
  }

  #store(key: string, value: V, load: Load<V>): void {
    const { policyOf, sizeOf, ageOf, hotOnly } = this.#settings;
    const policy = policyOf(key, value);
    if (!policy.stores({ hot: load.hot || !hotOnly, present: this.has(key) })) return;
    const nowMs = now();
    const ageMs = ageOf ? real("the result of ageOf", ageOf(key, value), Infinity) : 0;
    const lifetime = policy.lifetime(Math.max(0, Math.min(load.sinceMs, nowMs - ageMs)));
    const isOlder = lifetime.sinceMs < (this.#entries.peek(key)?.lifetime.sinceMs ?? 0);
    if (isOlder) return;
    if (policy.freshness(lifetime, nowMs) === "expired") return void this.#entries.delete(key);
    const bytes = sizeOf ? whole("the result of sizeOf", sizeOf(key, value)) : 0;
    this.#entries.set(key, { value, lifetime, policy }, bytes, load.reads);
  }

  #timeOut(key: string, load: Load<V>): Outcome<V> {
    const message = `the cache's loader took more than ${this.#settings.loadTimeoutMs} ms`;
    return this.#fail(key, load, new DOMException(message, "TimeoutError"));
  }

  #fail(key: string, load: Load<V>, error: unknown): Outcome<V> {
    if (this.#loads.get(key) === load) this.#loads.delete(key);
    if (!load.hasFailed) this.#counters.failedLoads += 1;
    load.hasFailed = true;
    return { error };
  }
}

/** Unlike `Date.now`, it does not follow a clock that is set back. */
function now(): number {
  return performance.timeOrigin + performance.now();
}

/** A loader that forgets to return, or gives rows, must not seem to have found nothing. */
function toMap<V>(pairs: Pairs<V>): Map<string, V> {
  const what = "the result of a loader of many";
  if (typeof pairs?.[Symbol.iterator] !== "function")
    throw refusal(what, "[key, value] pairs", pairs);
  const map = new Map(pairs);
  for (const key of map.keys())
    if (typeof key !== "string") throw refusal(`each key in ${what}`, "a string", key);
  return map;
}

function check(loader: unknown, context: LoadContext | undefined): void {
  if (typeof loader !== "function") throw refusal("a loader", "a function", loader);
  if (context !== undefined && typeof context?.waitUntil !== "function") {
    throw refusal("a context's waitUntil", "a function", context?.waitUntil);
  }
}

function checked(key: unknown): string {
  if (typeof key !== "string") throw refusal("a key", "a string", key);
  return key;
}

/** The promise's value, or `undefined` if it takes longer. */
async function within<T>(limitMs: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const limit = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, Math.max(0, limitMs), undefined);
  });
  try {
    return await Promise.race([promise, limit]);
  } finally {
    clearTimeout(timer);
  }
}
