/**
 * What is hot, by this isolate's own count and by the fleet's; and the reports that tell the fleet.
 *
 * The hosts cannot see the reads that the worker answers, so without reports a target would seem to
 * cool just when it is hottest. The reply to a report has the hosts' top 100, pins and bars.
 */

import { TopK } from "thumbup";
import type { Access } from "./access";
import { type Advice, type Env, report } from "./origin";
import { recall, share } from "./shared";

const K = 64;
const MIN_COUNT = 5;
const FADE_MS = 20_000;
/** A report goes out once it has this many reads, or else after so many seconds. */
const REPORT = { reads: 200, seconds: 10 };
/** A report's whole task fits into the 30 s that a request may leave running. */
const TASK_MS = 30_000;
/** The reads of a report that fails so often go uncounted. */
const ATTEMPTS = 3;
/** How long the hosts' lists are used, and so how long a bar can take to arrive. */
const ADVICE_SECONDS = 15;

export class Traffic {
  readonly #env: Env;
  readonly #adviceUrl: string;
  readonly #access: Access;
  readonly #seed = crypto.getRandomValues(new BigUint64Array(1))[0];
  readonly #seen = new TopK({ k: K, minCount: MIN_COUNT, seed: this.#seed });
  #fadedMs = Date.now();
  /** Reads that the hosts have not seen, since the last report. They count all others themselves. */
  #answered = this.#emptyReport();
  #advice = { hot: new Set<string>(), barred: new Set<string>() };
  #askedMs = 0;
  #reportingSinceMs = 0;

  constructor(env: Env, adviceUrl: string, access: Access) {
    this.#env = env;
    this.#adviceUrl = adviceUrl;
    this.#access = access;
  }

  count(key: string, context: ExecutionContext): "hot" | "cold" | "barred" {
    const nowMs = Date.now();
    // After 32 halvings nothing is left.
    const fades = Math.floor((nowMs - this.#fadedMs) / FADE_MS);
    for (let fade = 0; fade < Math.min(fades, 32); fade += 1) this.#seen.fade();
    this.#fadedMs += fades * FADE_MS;
    if (nowMs - this.#askedMs > 1000 * ADVICE_SECONDS) {
      this.#askedMs = nowMs;
      context.waitUntil(this.#ask());
    }
    const { hot } = this.#seen.add(key);
    if (this.#advice.barred.has(key)) return "barred";
    return hot || this.#advice.hot.has(key) ? "hot" : "cold";
  }

  answered(key: string, context: ExecutionContext): void {
    this.#answered.add(key);
    if (Date.now() - this.#reportingSinceMs > TASK_MS) {
      this.#reportingSinceMs = Date.now();
      // An isolate has no timers of its own, and may get no further request.
      context.waitUntil(this.#reportSoon());
    }
  }

  async #ask(): Promise<void> {
    const advice = await recall<Advice>(this.#adviceUrl);
    if (advice) this.#follow(advice);
    else await this.#send(this.#emptyReport());
  }

  async #reportSoon(): Promise<void> {
    for (let second = 0; second < REPORT.seconds; second += 1) {
      await scheduler.wait(1000);
      if (this.#answered.total() >= REPORT.reads) break;
    }
    const answered = this.#answered;
    this.#answered = this.#emptyReport();
    this.#reportingSinceMs = 0;
    await this.#send(answered);
  }

  async #send(detector: TopK): Promise<void> {
    const [id, snapshot] = [crypto.randomUUID(), detector.toBytes()];
    detector.free();
    for (let attempt = 1; attempt <= ATTEMPTS; attempt += 1) {
      try {
        const advice = await report(this.#env, id, snapshot);
        this.#follow(advice);
        return await share(this.#adviceUrl, advice, ADVICE_SECONDS);
      } catch (error) {
        if (attempt === ATTEMPTS) console.error(`cannot report to the hosts: ${error}`);
        else await scheduler.wait(1000);
      }
    }
  }

  #follow({ hot, barred, restricted = [] }: Advice): void {
    for (const type of restricted) this.#access.restrict(type);
    this.#advice = { hot: new Set(hot), barred: new Set(barred) };
    this.#askedMs = Date.now();
  }

  #emptyReport(): TopK {
    return new TopK({ k: K, width: 32, seed: this.#seed });
  }
}
