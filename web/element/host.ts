/** Requests to a ThumbUp host, and when to repeat them. */

import { MAX_PAUSE_MS, TIMEOUT_MS } from "./limits";

/** A page's buttons try again together, but a host that comes back does not meet all pages at once. */
const SPREAD = 1 + Math.random() / 2;

/** A `status` of 0 means that no reply could be read. */
export class Refusal extends Error {
  declare readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The page's own function for tokens can throw anything. */
export function refusalOf(error: unknown): Refusal {
  return error instanceof Refusal ? error : new Refusal(0, `${error}`);
}

export function isTemporary({ status }: Refusal): boolean {
  return status < 400 || status >= 500 || status === 409 || status === 429;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((wake) => setTimeout(wake, ms));
}

export function backOff(attempt: number): Promise<void> {
  return sleep(Math.min(1_000 * 2 ** attempt, MAX_PAUSE_MS) * SPREAD);
}

let round = 0;

/**
 * From now on, the host refuses an earlier write to a target if a later one has overtaken it. Each host
 * orders only the writes that reach it, so behind several hosts a closing page's first click can win.
 */
export function beginRound(): void {
  round++;
}

export async function send(
  host: string,
  path: string,
  token?: string,
  init: RequestInit = {},
): Promise<Response> {
  const reply = await fetch(`${host}/v1/${path}`, {
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(init.method && { "X-Write-Round": `${SPREAD} ${round}` }),
    },
    // A click counts though the reader leaves at once. Firefox has this from version 133.
    keepalive: !!init.method,
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...init,
  }).catch(() => {
    // A browser does not tell a page which of the two it is.
    throw new Refusal(0, `${host} is away, or ${location.origin} is not among its --cors-origins`);
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Refusal(reply.status, problem.detail ?? `${host} answered ${reply.status}`);
}
