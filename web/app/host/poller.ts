/** Repeats a request: one at a time, slower while it fails, and not while the tab is hidden. */

const INTERVAL_MS = 1000;
const LONGEST_WAIT_MS = 5000;

export interface Task<T> {
  request(): Promise<T>;
  /** If this throws, the round counts as failed. */
  onResult(result: T): void;
  onFailure(error: unknown): void;
  /** The least time before the next round. */
  restMs(): number;
}

export class Poller<T> {
  #task: Task<T> | null = null;
  #timer: number | undefined;
  #failures = 0;
  /** Tells the current round from abandoned ones, whose answers must not be shown. */
  #round = 0;

  constructor() {
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden) this.refresh();
    });
  }

  start(task: Task<T>): void {
    this.#task = task;
    this.#failures = 0;
    this.refresh();
  }

  stop(): void {
    this.#task = null;
    this.refresh();
  }

  /** Abandons the current round and begins the next at once. */
  refresh(): void {
    clearTimeout(this.#timer);
    this.#round += 1;
    if (this.#task) void this.#run(this.#task, this.#round);
  }

  async #run(task: Task<T>, round: number): Promise<void> {
    const startedMs = performance.now();
    try {
      const result = await task.request();
      if (round !== this.#round) return;
      task.onResult(result);
      this.#failures = 0;
    } catch (error) {
      if (round !== this.#round) return;
      this.#failures += 1;
      task.onFailure(error);
    }
    if (round !== this.#round) return;

    const periodMs = Math.min(INTERVAL_MS * 1.5 ** this.#failures, LONGEST_WAIT_MS);
    const leftMs = periodMs - (performance.now() - startedMs);
    const waitMs = Math.max(leftMs, INTERVAL_MS / 4, task.restMs());
    this.#timer = setTimeout(() => {
      if (!document.hidden) this.refresh();
    }, waitMs);
  }
}
