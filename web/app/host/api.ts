/** The host's HTTP API, as far as the dashboard uses it. */

const TIMEOUT_MS = 4000;

export type Tier = "l1" | "l2" | "database" | "stale";

/** Counters since the host started, and how it is set up. */
export interface Stats {
  reads: Record<Tier, number>;
  likes: number;
  dropped_samples: number;
  ack: "database" | "journal";
  database: "sqlite" | "mysql";
  redis: boolean;
}

/** What the host knows about a hot key beyond its count. */
export interface HotKey {
  key: string;
  per_second: number;
  cached: boolean;
  title?: string;
}

export interface Reading {
  snapshot: Uint8Array;
  hot: HotKey[];
  stats: Stats;
  /** When `stats` arrived, in milliseconds since 1970. */
  atMs: number;
}

/** The host does not accept the key. Asking again will not help. */
export class KeyRefused extends Error {}

/** Fetches everything that one redraw needs. An error's message is a sentence for the viewer. */
export async function read(apiKey: string, hotLimit: number): Promise<Reading> {
  const headers = authorization(apiKey);
  const [snapshot, hot, { stats, atMs }] = await Promise.all([
    get("v1/hot/snapshot", headers, async (reply) => new Uint8Array(await reply.arrayBuffer())),
    get<{ keys: HotKey[] }>(`v1/hot?limit=${hotLimit}`, headers, (reply) => reply.json()),
    get("v1/stats", headers, async (reply) => ({ stats: await reply.json(), atMs: Date.now() })),
  ]);
  return { snapshot, hot: hot.keys, stats, atMs };
}

/** Fetches a file of the dashboard itself. */
export function asset(name: string): Promise<ArrayBuffer> {
  return get(`assets/${name}`, new Headers(), (reply) => reply.arrayBuffer());
}

function authorization(apiKey: string): Headers {
  try {
    return new Headers({ Authorization: `Bearer ${apiKey}` });
  } catch {
    // What no header can carry is nobody's key.
    throw new KeyRefused();
  }
}

async function get<T>(
  path: string,
  headers: Headers,
  parse: (reply: Response) => Promise<T>,
): Promise<T> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const explain = (message: string) => (cause: unknown) => {
    const late = `The host took more than ${TIMEOUT_MS / 1000} s to answer.`;
    throw new Error(signal.aborted ? late : message, { cause });
  };

  const reply = await fetch(path, { headers, signal, cache: "no-store" }).catch(
    explain("The host cannot be reached."),
  );
  if (reply.status === 401) throw new KeyRefused();
  if (!reply.ok) {
    const problem = await reply.json().catch(() => null);
    const detail = typeof problem?.detail === "string" ? `: ${problem.detail}` : "";
    throw new Error(`The host answered ${reply.status}${detail.replace(/\.$/, "")}.`);
  }
  return parse(reply).catch(explain("The host's answer cannot be read."));
}
