/** A string stands for its UTF-8 bytes. A key comes back as bytes only if it is not UTF-8. */
export type Key = string | Uint8Array;

export interface Options {
  /** How many keys to list. */
  k: number;
  /** The number of buckets. By default 8 for each of the `k` keys, and at least 1,024. */
  width?: number;
  /** A budget in bytes for the whole detector, in place of `width`. */
  memory?: number;
  /** Cells in a bucket: 1 to 8, by default 8. */
  depth?: number;
  /** Between 0 and 1, by default 0.85. The lower, the sooner a cell is safe from rivals. */
  decay?: number;
  /** The count from which a key is listed, by default 1. */
  minCount?: number;
  /** The hash seed, by default 0. Use a random and secret one where strangers choose the keys. */
  seed?: number | bigint;
}

export type Settings = Required<Pick<Options, "k" | "width" | "depth" | "minCount">>;

export interface Item {
  key: Key;
  count: number;
}

export interface Added {
  /** The key's count now, or 0 if it found no cell. */
  estimate: number;
  /** Whether `list` has the key. */
  hot: boolean;
  /** The hot key that it pushed off the list. */
  expelled?: Key;
}
