/** The bindings that `cargo xtask test` has just built from source. */

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const dir = resolve(process.env.CARGO_TARGET_DIR ?? "target", "wasm/bindings");
const bindings = await import(pathToFileURL(resolve(dir, "core.js")));
bindings.initSync({ module: readFileSync(resolve(dir, "core_bg.wasm")) });

export const { TopK } = bindings;
