/** The page of `thumbup proxy`, on a real Redis. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { assertUsable, pageTest, row, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { Redis } from "./support/redis.js";

const MARKUP = "<img src=x onerror=alert(1)>";

/** Keeps sending six reads that can be cached, and then three that must not be and a write. */
function sendTraffic(t, proxy) {
  const port = Number(/redis:\/\/127\.0\.0\.1:(\d+)/.exec(proxy.output)[1]);
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  const reads = [...Array(5).fill("GET hot"), `GET "${MARKUP}"`];
  t.after(() => socket.destroy());
  proxy.keep(t, async () => {
    for (const commands of [reads, [...Array(3).fill("GET lock:1"), "INCR visits"]]) {
      socket.write(`${commands.join("\n")}\n`);
      await once(socket, "data", { signal: AbortSignal.timeout(1000) });
    }
  });
}

pageTest("it shows what Redis is spared, by key, and when Redis is down", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  await redis.send(`SET hot ${"secret".repeat(100)}`);
  const proxy = await Host.proxy(t, redis.url, "--never=lock:*", "--min-rate=2");
  await page.goto(proxy.link);
  await verdict(page, "proxy-spared", "No traffic");
  await verdict(page, "proxy-freshness", "Never stale");
  sendTraffic(t, proxy);
  // Six hits in ten, less one confirmation, and the refreshes.
  await page.getByText(/^(4\d\.\d|50\.0|50)% of commands$/).waitFor();
  await row(page, "hot")
    .getByText(/^(9\d\.\d|100)%$/)
    .waitFor();
  const clients = (key) => row(page, key).locator(".clients").allInnerTexts();
  assert.deepEqual(await clients("hot"), ["127.0.0.1", ""]);
  assert.deepEqual(await clients("visits"), ["", "127.0.0.1"]);
  await row(page, "lock:1").getByText("Left out by --only or --never").waitFor();
  await row(page, "visits").getByText("100%").waitFor();
  await row(page, MARKUP).waitFor();
  assert.doesNotMatch(await page.locator("body").innerText(), /secret|Buckets/);
  assert.equal((await fetch(`${proxy.url}/dashboard/proxy`)).status, 401);
  await assertUsable(page);
  await page.setViewportSize({ width: 390, height: 800 });
  await assertUsable(page);

  await page.getByLabel("Filter the keys").fill("IMG");
  await row(page, "hot").waitFor({ state: "detached" });
  await redis.kill();
  await verdict(page, "proxy-freshness", "Redis is down");
  await page.locator("#status").getByText("Redis is down").waitFor();
});

pageTest("with --observe it claims no saving", {}, async (page, t) => {
  const proxy = await Host.proxy(t, (await Redis.launch(t)).url, "--observe");
  await page.goto(proxy.link);
  await page.getByText("Redis would be spared").waitFor();
  sendTraffic(t, proxy);
  await page.getByText("Redis still gets them all").waitFor();
});
