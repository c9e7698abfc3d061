/** Entries within a limit on their number and on their bytes. The Rust core decides which go. */

import { inbox, write } from "./inbox";
import { Slots } from "./wasm";

interface Limits {
  maxEntries: number;
  maxBytes: number | undefined;
  hotOnly: boolean;
}

export class Store<Entry> {
  readonly #entries = new Map<string, { entry: Entry; slot: number }>();
  /** The key in each slot. */
  readonly #keys: string[] = [];
  readonly #limits: Limits;
  #slots: Slots | undefined;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  get size(): number {
    return this.#entries.size;
  }

  /** Counts as a read of the entry. */
  get(key: string): Entry | undefined {
    const held = this.#entries.get(key);
    if (held) this.#policy.hit(held.slot);
    return held?.entry;
  }

  peek(key: string): Entry | undefined {
    return this.#entries.get(key)?.entry;
  }

  /** For a value that so many reads have missed. One that could never fit evicts only its key's old one. */
  set(key: string, entry: Entry, bytes: number, reads: number): void {
    const [policy, held] = [this.#policy, this.#entries.get(key)];
    if (held) {
      held.entry = entry;
      if (!policy.resize(held.slot, bytes)) this.delete(key);
    } else {
      const slot = policy.insert(write(inbox(), key, 0), bytes, reads);
      if (slot === undefined) return;
      this.#entries.set(key, { entry, slot });
      this.#keys[slot] = key;
    }
    for (let slot = policy.evict(); slot !== undefined; slot = policy.evict()) {
      this.#entries.delete(this.#keys[slot] as string);
    }
  }

  delete(key: string): void {
    const held = this.#entries.get(key);
    if (held) this.#policy.remove(held.slot);
    this.#entries.delete(key);
  }

  deleteIf(isUnwanted: (entry: Entry) => boolean): void {
    for (const [key, { entry }] of this.#entries) if (isUnwanted(entry)) this.delete(key);
  }

  get #policy(): Slots {
    const { maxEntries, maxBytes, hotOnly } = this.#limits;
    this.#slots ??= new Slots(maxEntries, maxBytes, hotOnly, randomSeed());
    return this.#slots;
  }
}

/** Workers give none outside a request, so whatever needs one is made at its first use. */
export function randomSeed(): bigint {
  return crypto.getRandomValues(new BigUint64Array(1))[0] as bigint;
}
