/** A Worker as Wrangler would upload it, in real workerd. */

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { run } from "./project.js";

/** Returns the options of one isolate. */
export async function bundle(dir) {
  await run(dir, "wrangler", "deploy", "--dry-run", "--outdir=upload");
  const modulesRoot = join(dir, "upload");
  const wasm = (await readdir(modulesRoot)).find((file) => file.endsWith(".wasm"));
  const settings = await readFile(join(dir, "wrangler.toml"), "utf8");
  return {
    compatibilityDate: /compatibility_date = "(.*)"/.exec(settings)[1],
    modulesRoot,
    modules: [
      { type: "ESModule", path: join(modulesRoot, "worker.js") },
      { type: "CompiledWasm", path: join(modulesRoot, wasm) },
    ],
  };
}

/** Isolates that share a cache, until the test `t` ends. Returns a `fetch` for each. */
export async function start(t, ...isolates) {
  const workers = isolates.map((options, index) => ({ ...options, name: `isolate-${index}` }));
  const miniflare = new Miniflare({ cf: false, workers });
  t.after(() => miniflare.dispose());
  const { origin } = await miniflare.ready;
  return workers.map(({ name }) => (path, init = {}) => {
    const headers = { ...init.headers, "MF-Route-Override": name };
    return fetch(origin + path, { ...init, headers });
  });
}
