/**
 * The cached replies: in this isolate's `HotCache`, and behind that in the data centre's cache.
 *
 * `HotCache` shares the loads, refreshes ahead, and falls back on an old copy. It does not decide
 * what is hot, because it sees only this isolate's reads: the fleet's list, pins and bars count too,
 * and a cold read must reach the hosts as the client sent it. `Traffic` decides that, so this cache
 * admits whatever it is asked for.
 */

import { CachePolicy, HotCache, type Lifetime } from "thumbup";
import { type Copy, type Env, unreachable } from "./origin";
import { forget, recall, share } from "./shared";

const MAX_ENTRIES = 128;
const TIME_TO_LIVE_MS = 1500;
const KEEP_SECONDS = 300;
const PATIENCE_MS = 400;
/** Longer than a request to the hosts may take, so it ends only a load that the runtime dropped. */
const LOAD_MS = 6000;

/** Ages the data centre's copies, which no one isolate's cache owns. */
const policy = new CachePolicy({ usableMs: TIME_TO_LIVE_MS, keepMs: 1000 * KEEP_SECONDS });

interface Entry {
  copy: Copy;
  /** Absent from a reply that must not be kept. */
  lifetime?: Lifetime;
}

export interface Read {
  copy: Copy;
  /** The parameters for `Cache-Status`. */
  status: string;
  isStale?: boolean;
}

export interface Reader {
  isHot: boolean;
  /** Asks the hosts. */
  load(): Promise<Copy>;
  /** Called if the hosts do not see this read, perhaps after its reply. */
  onUnseen(): void;
}

/** Carries the hosts' refusal to the readers who have no old copy. */
class Failure extends Error {
  constructor(readonly copy: Copy) {
    super(`the hosts answered ${copy.status}`);
  }
}

export class Replies {
  readonly #cache: HotCache<Entry>;

  constructor(env: Env) {
    this.#cache = new HotCache<Entry>({
      maxEntries: MAX_ENTRIES,
      hotOnly: true,
      topK: 8 * MAX_ENTRIES,
      minCount: 1,
      timeToLiveMs: TIME_TO_LIVE_MS,
      staleIfErrorMs: 1000 * KEEP_SECONDS - TIME_TO_LIVE_MS,
      staleIfSlowMs: Number(env.PATIENCE_MS ?? PATIENCE_MS),
      loadTimeoutMs: LOAD_MS,
      // A copy keeps its age as it goes from isolate to isolate, so staleness does not add up.
      ageOf: (_, { lifetime }) =>
        lifetime ? Math.max(0, Date.now() - lifetime.sinceMs) : Infinity,
    });
  }

  /** `undefined` for a cold target of which there is no copy. */
  async read(url: string, reader: Reader, context: ExecutionContext): Promise<Read | undefined> {
    if (!this.#cache.has(url)) {
      // Even an old copy is worth having, in case the hosts fail.
      const theirs = await recall<Entry>(url);
      if (theirs && !this.#cache.has(url)) {
        await this.#cache.get(url, () => theirs, context).catch(() => {});
      }
    }
    const hasCopy = this.#cache.has(url);
    if (!hasCopy && !reader.isHot) return undefined;

    let [isLoader, isForwarded] = [false, false];
    const loader = async () => {
      isLoader = true;
      const theirs = await recall<Entry>(url);
      if (theirs?.lifetime && policy.freshness(theirs.lifetime) === "fresh") {
        reader.onUnseen();
        return theirs;
      }
      isForwarded = true;
      return this.#load(url, reader, context);
    };
    const reading = this.#cache.getWithSource(url, loader, context);
    if (!isLoader) reader.onUnseen();
    const forwarded = `fwd=${hasCopy ? "stale" : "miss"}${isLoader ? "" : "; collapsed"}`;
    try {
      const { value, source } = await reading;
      if (source === "stale") return { ...value, status: "hit; detail=stale", isStale: true };
      const isHit = source === "cache" || (isLoader && !isForwarded);
      return { ...value, status: isHit ? "hit" : forwarded };
    } catch (error) {
      return { copy: error instanceof Failure ? error.copy : unreachable(), status: forwarded };
    }
  }

  async #load(url: string, reader: Reader, context: ExecutionContext): Promise<Entry> {
    const lifetime = policy.lifetime();
    const copy = await reader.load();
    if (copy.status >= 500 || copy.status === 429) throw new Failure(copy);
    if (copy.status !== 200) {
      // The data centre's copy goes first, or a read in between would bring it back.
      await forget(url);
      this.#cache.invalidate(url);
      return { copy };
    }
    if (/private|no-store/.test(new Headers(copy.headers).get("cache-control") ?? "")) {
      return { copy };
    }
    context.waitUntil(share(url, { copy, lifetime }, KEEP_SECONDS));
    return { copy, lifetime };
  }
}
