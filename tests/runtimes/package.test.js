/** The tarball in each runtime. All give the native bytes, so each can merge every other's. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { build, createServer, preview } from "vite";
import { browser } from "../browser/support/chromium.js";
import { project, run, TARBALL } from "./support/project.js";
import { bundle, start } from "./support/workerd.js";

after(() => browser.close());

const stored = (name) => [...readFileSync(`core/tests/data/${name}.snapshot`)];
const NATIVE = { replayed: stored("format-1"), doubled: stored("format-1-doubled") };
const IMPORTS = 'import { TopK } from "thumbup"; import { conform } from "./conformance.js";';
const RESULT = `JSON.stringify(conform(TopK, [${NATIVE.replayed}]))`;

const TYPED = `
  import { CachePolicy, type Item, TopK } from "thumbup";
  const items: Item[] = new TopK({ k: 1 }).list();
  const stores: boolean = new CachePolicy().stores({ present: items.length > 0 });
  // @ts-expect-error
  new TopK({ k: 1 }).add(stores);`;

const dir = await project({
  "import.js": `${IMPORTS} console.log(${RESULT});`,
  "require.cjs": `
    const { TopK } = require("thumbup");
    import("thumbup").then((imported) => new TopK({ k: 1 }).merge(new imported.TopK({ k: 1 })));
    import("./conformance.js").then(({ conform }) => console.log(${RESULT}));`,
  "index.html": '<script type="module" src="page.js"></script>',
  "page.js": `${IMPORTS} document.body.innerHTML = "<output>" + ${RESULT} + "</output>";`,
  "worker.js": `${IMPORTS} export default { fetch: () => new Response(${RESULT}) };`,
  "wrangler.toml": 'name = "test"\nmain = "worker.js"\ncompatibility_date = "2026-04-01"',
  "typed.mts": TYPED,
  "typed.cts": TYPED,
});

for (const command of ["node import.js", "node require.cjs", "deno run import.js"]) {
  test(command, async () => {
    assert.deepEqual(JSON.parse(await run(dir, ...command.split(" "))), NATIVE);
  });
}

const VITE = { root: dir, logLevel: "error", server: { host: "127.0.0.1", port: 0 } };
for (const [name, serve] of Object.entries({
  "Vite's development server": async () => (await createServer(VITE)).listen(),
  "a Vite build": () => build(VITE).then(() => preview({ ...VITE, preview: VITE.server })),
})) {
  test(`${name} in Chromium`, async (t) => {
    const [server, page] = [await serve(), await browser.newPage()];
    t.after(() => page.close().then(() => server.close()));
    page.on("pageerror", (error) => t.diagnostic(error.message));
    await page.goto(server.resolvedUrls.local[0]);
    assert.deepEqual(JSON.parse(await page.locator("output").textContent()), NATIVE);
  });
}

test("Wrangler and workerd", async (t) => {
  const [ask] = await start(t, await bundle(dir));
  assert.deepEqual(await (await ask("/")).json(), NATIVE);
});

test("the types check from import and from require", async () => {
  const flags = ["--noEmit", "--strict", "--module", "node16", "--lib", "es2022"];
  assert.equal(await run(dir, "tsc", ...flags, "typed.mts", "typed.cts"), "");
});

test("publint and arethetypeswrong find nothing", async () => {
  assert.match(await run(dir, "publint", "--strict", TARBALL), /All good/);
  assert.match(await run(dir, "attw", "--no-definitely-typed", TARBALL), /No problems found/);
});

test("the README's examples run", async () => {
  const readme = readFileSync(`${dir}/node_modules/thumbup/README.md`, "utf8");
  const [first, cache] = [...readme.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code);
  const output = (code) => run(dir, "node", "--input-type=module", "--eval", code);
  assert.equal(await output(`${first} console.log(top.estimate("a"))`), "2\n");
  const reads = 'let n = 0; for (let i = 0; i < 9; i++) await read("a", () => n++); console.log(n)';
  assert.equal(await output(cache + reads), "3\n");
});

test("memory is released without a call to free", async () => {
  // Forty of these would take more than the 4 GiB that a module can have.
  const code = `
    import { TopK } from "thumbup";
    for (let made = 0; made < 40; made++) {
      new TopK({ k: 1, memory: 2 ** 27 });
      gc();
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
    console.log(process.memoryUsage().rss < 2 ** 30);`;
  assert.equal(await run(dir, "node", "--expose-gc", "--input-type=module", "-e", code), "true\n");
});
