/** The edge worker in workerd, in front of a real host. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pageTest, row } from "../browser/support/browser.js";
import { API_KEY, Host } from "../browser/support/host.js";
import { project } from "./support/project.js";
import { bundle, start } from "./support/workerd.js";

const EDGE_KEY = "a-key-for-the-edge";
const POST = "/v1/posts/1";
const worker = await bundle(await project({ "tsconfig.json": "{}" }, "wasm/edge"));

/** A host with post 1, and isolates that reach it through a proxy that notes each request. */
async function edge(t, isolates = 1, script = worker) {
  const host = await Host.serve(t, `--edge-key=${EDGE_KEY}`, "--user-rate=0");
  await host.createPost("1", "Viral");
  const origin = { seen: [], open: 0, anonymousReads: 0, losesReplies: 0, delayMs: 0 };
  const proxy = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    origin.seen.push(`${method} ${url}`);
    origin.open += 1;
    outgoing.on("close", () => origin.open--);
    if (url === POST && !headers.authorization) origin.anonymousReads += 1;
    const forwarded = request(host.url + url, { method, headers }, async (reply) => {
      if (origin.delayMs > 0) await sleep(origin.delayMs);
      if (url.startsWith("/v1/edge") && origin.losesReplies-- > 0) return outgoing.destroy();
      outgoing.writeHead(reply.statusCode, { ...reply.headers, "set-cookie": "sticky=1" });
      reply.pipe(outgoing);
    });
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const bindings = { ORIGIN: `http://127.0.0.1:${proxy.address().port}`, EDGE_KEY };
  const asks = await start(t, ...Array(isolates).fill({ ...script, bindings }));
  t.after(() => proxy.close().closeAllConnections());
  return { host, origin, asks, ask: asks[0] };
}

async function read(ask, path = POST, init = {}) {
  const reply = await ask(path, init);
  const { status, headers } = reply;
  const [text, cache] = [await reply.text(), headers.get("cache-status") ?? ""];
  return { status, headers, cache, body: text && JSON.parse(text), isEdge: /edge/.test(cache) };
}

async function until(what, holds) {
  for (const end = Date.now() + 30_000; !(await holds()); await sleep(20)) {
    assert.ok(Date.now() < end, `never: ${what}`);
  }
}

const heat = (ask, path) =>
  until("it is cached", async () => /edge; hit/.test((await read(ask, path)).cache));
const pathOf = (type, id) => `/v1/reactions/${type}/${encodeURIComponent(id)}`;
const as = (user) => ({ Authorization: `Bearer ${API_KEY}`, "X-User-Id": user });

async function edgeReads(host) {
  const metrics = await (await fetch(`${host.url}/metrics`)).text();
  return Number(/^thumbup_edge_reads_total (\d+)/m.exec(metrics)[1]);
}

test("the origin sees under 5% of a viral post's requests, and counts each read once", async (t) => {
  const { host, origin, asks } = await edge(t, 4);
  const [readers, each] = [16, 375];
  const crowd = Array.from({ length: readers }, async (_, reader) => {
    for (let sent = 0; sent < each; sent += 1) {
      if (reader === 0 && sent === 20) origin.losesReplies = 2;
      assert.equal((await read(asks[reader % asks.length])).body.title, "Viral");
    }
  });
  await Promise.all(crowd);
  const unseen = () => readers * each - origin.seen.filter((line) => line === `GET ${POST}`).length;
  await until("all is reported", async () => (await edgeReads(host)) >= unseen());
  const reports = () => origin.seen.filter((line) => line.startsWith("PUT /v1/edge"));
  const repeats = () => reports().length - new Set(reports()).size;
  await until("the lost reports are sent again", () => repeats() >= 2 && origin.open === 0);
  assert.equal(await edgeReads(host), unseen());
  assert.equal(repeats(), 2);
  t.diagnostic(`the origin saw ${origin.seen.length} of ${readers * each}, reports included`);
  assert.ok(origin.seen.length <= 0.05 * readers * each);
});

test("no user's reply is served to another", async (t) => {
  const { origin, ask } = await edge(t);
  const liked = await read(ask, `${POST}/like`, { method: "PUT", headers: as("7") });
  assert.deepEqual(liked.body, { liked: true, changed: true, like_count: 1 });
  await heat(ask);
  const afterTwoRefreshes = origin.anonymousReads + 3;
  const crowd = [as("7"), as("8"), {}, { Cookie: "other=1" }].map(async (headers, who) => {
    await until("the copy has been replaced twice", async () => {
      const reply = await read(ask, POST, { headers });
      assert.equal(reply.body.liked, [true, false][who]);
      assert.equal(reply.isEdge, who >= 2);
      assert.equal(reply.headers.has("set-cookie"), who < 2);
      return origin.anonymousReads >= afterTwoRefreshes;
    });
  });
  await Promise.all(crowd);
  assert.equal((await read(ask, POST, { headers: { "X-User-Id": "7" } })).status, 401);
  assert.equal((await read(ask, POST, { headers: { Cookie: "thumbup_login=1" } })).isEdge, false);
});

test("a scan is not cached, and other requests pass as they are", async (t) => {
  const { origin, ask } = await edge(t);
  for (let id = 2; id < 12; id += 1) {
    const [path, body] = [`/v1/posts/${id}`, JSON.stringify({ title: `é ${id}` })];
    assert.equal((await read(ask, path, { method: "PUT", headers: as("7"), body })).status, 201);
    const { isEdge, body: post } = await read(ask, path);
    assert.deepEqual([isEdge, post.title], [false, `é ${id}`]);
  }
  assert.equal((await read(ask, "/v1/likes?posts=1,2")).body.items.length, 2);
  assert.equal((await read(ask, "//127.0.0.1/x")).status, 404);
  assert.equal(origin.seen.at(-1), "GET //127.0.0.1/x");
});

test("a new isolate follows the fleet's hot list and its bars", async (t) => {
  const { host, ask } = await edge(t);
  await host.readPost("1", 20);
  for (const id of ["2", "3"]) {
    await host.createPost(id, "Barred");
    await host.readPost(id, 20);
    await fetch(`${host.url}/v1/hot/post:${id}/bar`, { method: "PUT", headers: as("7") });
  }
  // From its fifth read on, only a bar keeps a post out of the cache.
  for (let sent = 0; sent < 5; sent += 1) await read(ask, "/v1/posts/3");
  await until("the advice has arrived", async () => !(await read(ask, "/v1/posts/3")).isEdge);
  assert.match((await read(ask)).cache, /edge; fwd=miss/);
  for (let sent = 0; sent < 10; sent += 1) {
    assert.equal((await read(ask, "/v1/posts/2")).isEdge, false);
  }
});

test("a cached post follows edits and deletion, and outlives its host", async (t) => {
  const { host, ask } = await edge(t);
  await heat(ask);
  await host.createPost("1", "Edited");
  const dueMs = Date.now() + 1600;
  await until("the edit shows", async () => {
    const isDue = Date.now() > dueMs;
    const shows = (await read(ask)).body.title === "Edited";
    assert.ok(shows || !isDue, "the old title outlived its 1.5 s");
    return shows;
  });
  const { headers } = await read(ask);
  const known = { "If-None-Match": `W/${headers.get("etag")}` };
  assert.equal((await read(ask, POST, { headers: known })).status, 304);

  await host.kill();
  await until("the copy is stale", async () => /detail=stale/.test((await read(ask)).cache));
  const stale = await read(ask);
  assert.deepEqual(
    [stale.body.title, stale.headers.get("cache-control")],
    ["Edited", "private, no-store"],
  );
  assert.match(stale.cache, /edge; hit; detail=stale$/);
  assert.equal((await read(ask, "/v1/posts/2")).status, 503);

  await host.start();
  await read(ask, POST, { method: "DELETE", headers: as("7") });
  await until("it is gone", async () => (await read(ask)).status === 410);
  await host.kill();
  assert.equal((await read(ask)).status, 503);
});

test("a cold isolate uses its data centre's copy, and keeps its age", async (t) => {
  const { host, asks } = await edge(t, 2);
  await heat(asks[0]);
  await host.kill();
  await until("it is stale", async () => /detail=stale/.test((await read(asks[0])).cache));
  const { body, cache } = await read(asks[1]);
  assert.equal(body.title, "Viral");
  assert.match(cache, /edge; hit; detail=stale$/);
});

test("a target is cached once however it is spelt, and reported by the hosts' key", async (t) => {
  const { host, origin, ask } = await edge(t);
  await host.declare("photo");
  const spellings = {
    "a/b c?#+é👍": "a%2fb%20c%3f%23+%c3%a9👍",
    "~*'()!:@&=,;$": "%7E%2A%27%28%29%21:@&=,;$",
    "100%": "100%",
    "a%2Fb": "%61%252Fb",
    "a/b": "a%2fb",
  };
  for (const [likes, [id, other]] of Object.entries(spellings).entries()) {
    for (let user = 0; user < likes; user += 1) await host.react(`user ${user}`, "photo", id);
    const counts = { like: likes };
    await heat(ask, pathOf("photo", id));
    const { isEdge, body } = await read(ask, `/v1/reactions/%70hoto/${other}`);
    assert.deepEqual([isEdge, body], [true, { type: "photo", id, counts }]);
  }
  assert.ok(!origin.seen.some((line) => line.includes("%70hoto")));

  for (const [id, other] of Object.entries(spellings)) {
    await until(`${id} is reported`, async () => {
      const { keys } = await host.get("/v1/hot");
      const key = `photo:${encodeURIComponent(id)}`;
      if (keys.some((row) => row.key === key && row.count >= 50)) return true;
      for (let sent = 0; sent < 20; sent += 1) await read(ask, `/v1/reactions/photo/${other}`);
    });
  }
});

test("a hot target's other readers, queries and mistakes reach the hosts", async (t) => {
  const { host, ask } = await edge(t);
  await host.declare("photo");
  await host.react("ann", "photo", "a");
  const path = pathOf("photo", "a");
  await heat(ask, path);
  assert.deepEqual((await read(ask, path, { headers: as("ann") })).body.mine, ["like"]);
  for (const [other, status] of [
    [`${path}?recent=3`, 401],
    [`${path}?recnet=3`, 400],
    [`${path}/like`, 401],
    ["/v1/reactions/photo?id=a", 200],
    ["/v1/reactions/photo/%FF", 400],
    ["/v1/reactions/photo/%00", 400],
    [pathOf("photo", "x".repeat(9000)), 400],
  ]) {
    for (let sent = 0; sent < 8; sent += 1) {
      const reply = await read(ask, other);
      assert.deepEqual([reply.status, reply.isEdge], [status, false], other.slice(0, 50));
    }
  }
  assert.equal((await read(ask, path)).isEdge, true);
});

test("a post's two routes share their heat, and not their bodies", async (t) => {
  const { ask } = await edge(t);
  await heat(ask);
  const first = await read(ask, "/v1/reactions/post/01");
  assert.match(first.cache, /edge; fwd=miss/);
  assert.deepEqual(first.body, { type: "post", id: "1", counts: { like: 0 } });
  assert.equal((await read(ask)).body.title, "Viral");
});

test("pins and bars hold for text ids", async (t) => {
  const { host, ask } = await edge(t);
  await host.declare("photo");
  await host.rule("photo:a%20%F0%9F%91%8D", "pin");
  await host.rule("photo:a%2Fb", "bar");
  const barred = "/v1/reactions/photo/%61%2fb";
  for (let sent = 0; sent < 5; sent += 1) await read(ask, barred);
  await until("the bar has arrived", async () => !(await read(ask, barred)).isEdge);
  assert.match((await read(ask, pathOf("photo", "a 👍"))).cache, /edge; fwd=miss/);
});

test("a report of the longest keys is counted", async (t) => {
  const { host, ask } = await edge(t);
  const type = "t".repeat(32);
  await host.declare(type);
  const ids = Array.from({ length: 64 }, (_, n) => String.fromCodePoint(0x4e00 + n).repeat(85));
  // Each round lists every key, so every report is as large as a report can be.
  await until("several rounds are reported", async () => {
    await Promise.all(ids.map((id) => read(ask, pathOf(type, id))));
    return (await edgeReads(host)) >= 5 * ids.length;
  });
});

for (const [type, who, path, sibling] of [
  ["photo", "user", pathOf("photo", "a"), pathOf("photo", "b")],
  ["post", "key", POST, pathOf("post", "1")],
]) {
  test(`once only a ${who} may read a ${type}, no copy of one is served`, async (t) => {
    const { host, origin, ask } = await edge(t);
    await host.declare(type);
    for (const each of [path, sibling]) await heat(ask, each);
    await host.declare(type, { read: who });
    const dueMs = Date.now() + 1600;
    await until("it is refused", async () => {
      const isDue = Date.now() > dueMs;
      const { status, cache } = await read(ask, path);
      // On a busy machine the host may be slower than the worker's patience.
      assert.ok(status === 401 || !isDue || /stale/.test(cache), "the copy outlived its 1.5 s");
      return status === 401;
    });
    assert.equal((await read(ask, path, { headers: as("7") })).status, 200);

    origin.delayMs = 600;
    const refusal = await read(ask, sibling);
    assert.deepEqual([refusal.status, refusal.headers.has("www-authenticate")], [401, true]);
    origin.delayMs = 0;
    await host.kill();
    for (const each of [path, sibling]) assert.equal((await read(ask, each)).status, 503);

    await host.start();
    await host.declare(type, { read: "anyone" });
    await heat(ask, path);
  });
}

test("an isolate that met no refusal learns of it from the advice", async (t) => {
  const { host, asks } = await edge(t, 2);
  await host.declare("photo");
  const path = pathOf("photo", "a");
  await heat(asks[0], path);
  await host.declare("photo", { read: "user" });
  // An isolate hears the advice with each report, and the host renews it each second.
  const advisedMs = Date.now() + 1000;
  for (const isLater of [() => Date.now() > advisedMs, () => true, () => true]) {
    const before = await edgeReads(host);
    await until("another report is in", async () => {
      await Promise.all(Array.from({ length: 20 }, () => read(asks[1])));
      return isLater() && (await edgeReads(host)) > before;
    });
  }
  await host.kill();
  assert.equal((await read(asks[1], path)).status, 503);
});

pageTest("edge traffic shows on the dashboard", {}, async (page, t) => {
  const { host, ask } = await edge(t);
  host.keep(t, () => read(ask), 1);
  await page.goto(host.link);
  await row(page, "post:1").waitFor();
  await page
    .locator(".legend > .edge")
    .getByText(/[1-9]\d/)
    .waitFor();
});
