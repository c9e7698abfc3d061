import { big, reader, real, refusal, whole } from "./checks";
import { freshness, stores } from "./wasm";

export interface CachePolicyOptions {
  /** An entry is fresh for at most this long, by default 1,000. */
  freshMs?: number;
  /** Up to this age it is still served while one task refreshes it, by default 1.5 × `freshMs`. */
  usableMs?: number;
  /** Up to this age it is kept, for use when the store fails, by default 300,000. */
  keepMs?: number;
  /** Lifetimes are shortened at random by up to this share, by default 20. */
  jitterPercent?: number;
}

/** A value on offer to the cache. */
export interface Offer {
  /** Whether a read loaded it, which is the default, or a write has just changed it. */
  origin?: "read" | "write";
  /** Whether the detector finds its key hot. */
  hot?: boolean;
  /** Whether the cache has an entry for its key. */
  present: boolean;
}

/** Plain data, to keep beside an entry. */
export interface Lifetime {
  readonly sinceMs: number;
  readonly random: number;
}

/**
 * - `fresh`: serve it.
 * - `refresh`: serve it, and have one task load it again.
 * - `stale`: load it again first. If that fails, serve it marked as stale.
 * - `expired`: treat it as absent.
 */
export type Freshness = "fresh" | "refresh" | "stale" | "expired";

const STATES: Freshness[] = ["fresh", "refresh", "stale", "expired"];

/** The rules of a local cache in front of a slower store. It stores nothing itself. */
export class CachePolicy {
  readonly #rules: [freshMs: number, usableMs: number, keepMs: number, jitterPercent: number];

  constructor(options: CachePolicyOptions = {}) {
    const read = reader(options, ["freshMs", "usableMs", "keepMs", "jitterPercent"]);
    const freshMs = read("freshMs", big) ?? 1000n;
    const usableMs = read("usableMs", big) ?? (3n * freshMs) / 2n;
    const keepMs = read("keepMs", big) ?? (usableMs > 300_000n ? usableMs : 300_000n);
    if (freshMs > usableMs || usableMs > keepMs) {
      const ages = `freshMs ${freshMs}, usableMs ${usableMs} and keepMs ${keepMs}`;
      throw new RangeError(`${ages} must be in rising order`);
    }
    const jitterPercent = read("jitterPercent", (name, value) => whole(name, value, 100)) ?? 20;
    this.#rules = [Number(freshMs), Number(usableMs), Number(keepMs), jitterPercent];
  }

  /** Only a hot key gets in, so a scan evicts nothing; anything may update an entry that is there. */
  stores({ origin, hot = false, present }: Offer): boolean {
    if (![undefined, "read", "write"].includes(origin))
      throw refusal("origin", "read or write", origin);
    return stores(origin === "write", hot, present);
  }

  /** For a value that was current at `nowMs`: for a load, when it began. `random` is 0 to 1. */
  lifetime(nowMs: number = Date.now(), random: number = Math.random()): Lifetime {
    return { sinceMs: real("nowMs", nowMs), random: real("random", random, 1) };
  }

  /** What to do with an entry at `nowMs`. */
  freshness({ sinceMs, random }: Lifetime, nowMs: number = Date.now()): Freshness {
    const dice = real("random", random, 1) * (2 ** 32 - 1);
    const state = freshness(...this.#rules, real("sinceMs", sinceMs), dice, real("nowMs", nowMs));
    return STATES[state] ?? "expired";
  }
}
