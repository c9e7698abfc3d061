/** Rates over time, from the host's ever-growing counters. */

import type { Stats, Tier } from "../host/api";

export const HISTORY_MS = 120_000;
/** Readings further apart than this say too little about the time between them. */
const LONGEST_STEP_MS = 5000;
/** Readings closer than this give a noisy rate. */
const SHORTEST_STEP_MS = 500;

/** Per second. `reads` is the sum of the tiers. */
export type Rates = Record<Tier | "reads" | "likes", number>;

export interface Point {
  atMs: number;
  /** Absent at the first reading, after a silence, and after the host restarted. */
  rates: Rates | undefined;
}

export class Traffic {
  /** Oldest first. */
  points: Point[] = [];
  #previous: { stats: Stats; atMs: number } | undefined;

  get latest(): Rates | undefined {
    return this.points.at(-1)?.rates;
  }

  add(stats: Stats, atMs: number): void {
    const previous = this.#previous;
    const stepMs = atMs - (previous?.atMs ?? Number.NEGATIVE_INFINITY);
    if (stepMs >= 0 && stepMs < SHORTEST_STEP_MS) return;

    const continuous = previous && stepMs > 0 && stepMs <= LONGEST_STEP_MS;
    const rates = continuous ? between(previous.stats, stats, stepMs / 1000) : undefined;
    this.points = this.points.filter((old) => old.atMs >= atMs - HISTORY_MS && old.atMs < atMs);
    this.points.push({ atMs, rates });
    this.#previous = { stats, atMs };
  }
}

export function totalReads({ l1, l2, database, stale }: Record<Tier, number>): number {
  return l1 + l2 + database + stale;
}

function between(before: Stats, after: Stats, seconds: number): Rates | undefined {
  const rate = (tier: Tier) => (after.reads[tier] - before.reads[tier]) / seconds;
  const tiers = {
    l1: rate("l1"),
    l2: rate("l2"),
    database: rate("database"),
    stale: rate("stale"),
  };
  const rates = {
    ...tiers,
    reads: totalReads(tiers),
    likes: (after.likes - before.likes) / seconds,
  };
  const restarted = Object.values(rates).some((value) => value < 0);
  return restarted ? undefined : rates;
}
