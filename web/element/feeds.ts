/** Reads targets. Those that are asked for together, and are of one type, share a request. */

import { call } from "./guest";
import { Refusal, sleep } from "./host";
import { isTooLong } from "./ids";
import { GATHER_MS, MAX_IDS, MAX_QUERY_LENGTH } from "./limits";

export interface Name {
  host: string;
  type: string;
  /** Where new reactions go. */
  id: string;
  /** That, and the other spellings whose reactions count too. */
  ids: string[];
}

export type Counts = Record<string, number>;

export interface Tally {
  id: string;
  counts: Counts;
  mine?: string[];
  locked?: boolean;
}

export interface Outline {
  kinds: string[];
  exclusive: boolean;
  guests: boolean;
}

interface Feed {
  items: Tally[];
  unchecked?: string[];
  type: Outline;
}

const gathering = new Map<string, { ids: string[]; reply: Promise<Feed> }>();

export function queryOf(ids: string[]): string {
  return `${new URLSearchParams(ids.map((id) => ["id", id]))}`;
}

export function fitsOneRequest(ids: string[]): boolean {
  return ids.length <= MAX_IDS && queryOf(ids).length <= MAX_QUERY_LENGTH;
}

/** Gives the tally of `id` first, and then those of the spellings that have something to add. */
export async function read(
  { host, type, id, ids }: Name,
  user: string,
): Promise<[Outline, Tally[]]> {
  // One bad id would have the whole request refused.
  const fit = [...new Set(ids)].filter((it) =>
    type === "post"
      ? /^[1-9]\d*$/.test(it) && BigInt(it) < 2n ** 63n
      : !/^\.{0,2}$|\p{Cc}|\p{Cs}/u.test(it) && !isTooLong(it),
  );
  if (fit[0] !== id) throw new Refusal(400, `"${id}" cannot be a ${type}'s id`);

  const key = JSON.stringify([host, type, user]);
  let batch = gathering.get(key);
  if (!batch || !fitsOneRequest([...batch.ids, ...fit])) {
    const all: string[] = [];
    const reply = sleep(GATHER_MS).then(() => {
      if (gathering.get(key)?.ids === all) gathering.delete(key);
      const path = `reactions/${encodeURIComponent(type)}?include=type&${queryOf(all)}`;
      return call<Feed>(host, path, user);
    });
    batch = { ids: all, reply };
    gathering.set(key, batch);
  }
  batch.ids.push(...fit);
  const feed = await batch.reply;
  const tallies = fit.map((asked) => {
    const item = feed.items.find((it) => it.id === asked);
    if (item) return { ...item };
    throw new Refusal(feed.unchecked?.includes(asked) ? 503 : 404, `${type} ${id} cannot be read`);
  });
  const matters = (it: Tally) =>
    it.id === id || it.locked || Object.values(it.counts).some(Boolean);
  return [feed.type, tallies.filter(matters)];
}
