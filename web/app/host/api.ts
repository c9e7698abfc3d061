/** Requests to the host. An error's message is a sentence for the viewer. */

const TIMEOUT_MS = 4000;
/** Polling waits until what was received has been paid off at this rate. */
const BYTES_PER_MS = 80;
const HEADER_BYTES = 400;

/** The host does not accept the key. Asking again will not help. */
export class KeyRefused extends Error {}

/** No answer came, so what was asked for may or may not have been done. */
export class NoAnswer extends Error {}

export interface Request {
  method?: "PUT" | "POST" | "DELETE";
  query?: Record<string, string | number | undefined>;
  user?: string;
  /** Sent as JSON. */
  body?: object;
  timeoutMs?: number;
}

export class Api {
  readonly #apiKey: string;
  #paidOffMs = 0;

  constructor(apiKey: string) {
    this.#apiKey = apiKey;
  }

  /** How long to wait so as to stay within the viewer's bandwidth. */
  get debtMs(): number {
    return this.#paidOffMs - performance.now();
  }

  async json<T>(path: string, request: Request = {}): Promise<T> {
    const bytes = await this.bytes(path, request);
    try {
      return JSON.parse(new TextDecoder().decode(bytes));
    } catch (cause) {
      throw new Error("The host's answer cannot be read.", { cause });
    }
  }

  async bytes(path: string, request: Request = {}): Promise<Uint8Array<ArrayBuffer>> {
    const { method, query = {}, user, body, timeoutMs = TIMEOUT_MS } = request;
    // What no header can carry is nobody's key.
    if (!/^[\x21-\x7e]+$/.test(this.#apiKey)) throw new KeyRefused();
    const headers = new Headers({ Authorization: `Bearer ${this.#apiKey}` });
    if (user) headers.set("X-User-Id", user);
    if (body) headers.set("Content-Type", "application/json");
    const url = new URL(path, location.href);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const bytes = await download(url, { method, headers, body: JSON.stringify(body) }, timeoutMs);
    // An export is asked for, and must not hold up the live view.
    if (request.timeoutMs === undefined) {
      const costMs = (bytes.length + HEADER_BYTES) / BYTES_PER_MS;
      this.#paidOffMs = Math.max(this.#paidOffMs, performance.now()) + costMs;
    }
    return bytes;
  }
}

export async function download(
  url: URL,
  init: RequestInit = {},
  timeoutMs = TIMEOUT_MS,
): Promise<Uint8Array<ArrayBuffer>> {
  const signal = AbortSignal.timeout(timeoutMs);
  const explain = (cause: unknown) => {
    const late = `The host took more than ${timeoutMs / 1000} s to answer.`;
    throw new NoAnswer(signal.aborted ? late : "The host cannot be reached.", { cause });
  };
  const reply = await fetch(url, { ...init, signal, cache: "no-store" }).catch(explain);
  if (reply.status === 401) throw new KeyRefused("The host did not accept the key.");
  if (!reply.ok) {
    const problem = await reply.json().catch(() => null);
    const detail = typeof problem?.detail === "string" ? `: ${problem.detail}` : "";
    throw new Error(`The host answered ${reply.status}${detail.replace(/\.$/, "")}.`);
  }
  return new Uint8Array(await reply.arrayBuffer().catch(explain));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
