/** Parts of the host's detector, decoded by the same core that made them. */

import { type Contents, Excerpt, type Standing } from "thumbup-wasm";
import type { Api } from "../host/api";
import { loadCore } from "../host/core";

async function read<T>(api: Api, first: number, buckets: number, use: (part: Excerpt) => T) {
  await loadCore();
  const bytes = await api.bytes("dashboard/excerpt", { query: { first, buckets } });
  let excerpt: Excerpt;
  try {
    excerpt = new Excerpt(bytes);
  } catch (cause) {
    const advice = "If the host was upgraded, reload this page.";
    throw new Error(`The host's sketch cannot be decoded. ${advice}`, { cause });
  }
  try {
    return use(excerpt);
  } finally {
    // They arrive too often to leave to the garbage collector.
    excerpt.free();
  }
}

export function readContents(api: Api, first: number, buckets: number): Promise<Contents> {
  return read(api, first, buckets, (excerpt) => excerpt.contents());
}

export interface Finding extends Standing {
  /** Of the key's bucket. */
  contents: Contents;
}

/** Any excerpt has the seed, which says where the key belongs. A good `guess` saves a request. */
export async function find(api: Api, key: string, guess: number): Promise<Finding> {
  const bytes = new TextEncoder().encode(key);
  const look = (bucket: number) =>
    read(api, bucket, 1, (part) => ({ ...part.standing(bytes), contents: part.contents() }));
  const finding = await look(guess);
  return finding.place ? finding : look(finding.bucket);
}
