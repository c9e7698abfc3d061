/** A snapshot of the host's detector, decoded by the same core that made it. */

import init, { type Buckets, type Settings, TopK } from "thumbup-wasm";
import { asset, type HotKey } from "../host/api";
import { keyLabel } from "../ui/format";

export interface Leader {
  /** The key, fit to show. */
  label: string;
  rank: number;
  count: number;
  bucket: number;
  /** The host describes only the first few keys. */
  about: HotKey | undefined;
}

export interface Sketch {
  settings: Settings;
  total: number;
  /** Hottest first. */
  leaders: Leader[];
  buckets: Buckets;
}

let coreIsLoaded = false;

/** Does nothing once it has succeeded. */
export async function loadCore(): Promise<void> {
  if (coreIsLoaded) return;
  await init({ module_or_path: await asset("core.wasm") }).catch((cause) => {
    throw new Error("This browser cannot run WebAssembly with SIMD.", { cause });
  });
  coreIsLoaded = true;
}

export function decode(snapshot: Uint8Array, hot: HotKey[]): Sketch {
  const top = parse(snapshot);
  try {
    const described = new Map(hot.map((about) => [about.key, about]));
    const leaders = top.list().map(({ key, count }, index) => ({
      label: keyLabel(key),
      rank: index + 1,
      count,
      bucket: top.bucketOf(key),
      about: typeof key === "string" ? described.get(key) : undefined,
    }));
    return { settings: top.settings(), total: top.total(), leaders, buckets: top.buckets() };
  } finally {
    // A sketch arrives every second: too often to leave to the garbage collector.
    top.free();
  }
}

function parse(snapshot: Uint8Array): TopK {
  try {
    return TopK.fromBytes(snapshot);
  } catch (cause) {
    const advice = "If the host was upgraded, reload this page.";
    throw new Error(`The host's snapshot cannot be decoded. ${advice}`, { cause });
  }
}
