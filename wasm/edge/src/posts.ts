/** The cached posts: in this isolate's memory, and behind that in the data centre's cache. */

import { CachePolicy, type Freshness, type Lifetime } from "thumbup";
import type { Copy } from "./origin";
import { forget, recall, share } from "./shared";

const MAX_ENTRIES = 128;
const KEEP_SECONDS = 300;
/** The runtime can end a load's request, and the load then never settles. */
const LOAD_MS = 6000;

interface Entry {
  copy: Copy;
  lifetime: Lifetime;
}

export const policy = new CachePolicy({ keepMs: 1000 * KEEP_SECONDS });
/** The least recently stored first. */
const entries = new Map<string, Entry>();
const loads = new Map<string, { copy: Promise<Copy>; sinceMs: number }>();

export async function find(url: string): Promise<{ copy?: Copy; freshness: Freshness }> {
  const judge = () => {
    const entry = entries.get(url);
    const freshness = entry ? policy.freshness(entry.lifetime) : "expired";
    return { copy: freshness === "expired" ? undefined : entry?.copy, freshness } as const;
  };
  if (judge().freshness !== "fresh" && !isLoading(url)) {
    const theirs = await recall<Entry>(url);
    if (theirs) keep(url, theirs);
  }
  return judge();
}

/** Starts a load, or joins the one under way. */
export function refresh(
  url: string,
  load: () => Promise<Copy>,
  context: ExecutionContext,
): { copy: Promise<Copy>; joined: boolean } {
  const running = loads.get(url);
  if (running && isLoading(url)) return { copy: running.copy, joined: true };

  const lifetime = policy.lifetime();
  const copy = load();
  loads.set(url, { copy, sinceMs: lifetime.sinceMs });
  context.waitUntil(copy.then((copy) => settle(url, { copy, lifetime })));
  return { copy, joined: false };
}

export function hasFailed({ status }: Copy): boolean {
  return status >= 500 || status === 429;
}

function isLoading(url: string): boolean {
  return Date.now() - (loads.get(url)?.sinceMs ?? 0) < LOAD_MS;
}

async function settle(url: string, entry: Entry): Promise<void> {
  loads.delete(url);
  const { status, headers } = entry.copy;
  if (status === 200) {
    if (/private|no-store/.test(new Headers(headers).get("cache-control") ?? "")) return;
    keep(url, entry);
    await share(url, entry, KEEP_SECONDS);
  } else if (!hasFailed(entry.copy)) {
    entries.delete(url);
    await forget(url);
  }
}

function keep(url: string, entry: Entry): void {
  if (entry.lifetime.sinceMs < (entries.get(url)?.lifetime.sinceMs ?? 0)) return;
  entries.delete(url);
  entries.set(url, entry);
  for (const oldest of entries.keys()) {
    if (entries.size <= MAX_ENTRIES) break;
    entries.delete(oldest);
  }
}
