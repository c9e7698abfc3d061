/** The page of `thumbup watch`, on a real Redis. */

import assert from "node:assert/strict";
import { assertUsable, pageTest, row, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { Redis } from "./support/redis.js";

const MARKUP = "<img src=x onerror=alert(1)>";

pageTest("a Redis's keys show live, as text, through an outage", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=100");
  watch.keep(t, () => redis.send("GET hot", "SET hot secret", `MGET hot "${MARKUP}" "\\xff"`));
  await page.goto(watch.link);
  await verdict(page, "watch-hottest", "hot");
  await row(page, "hot")
    .getByText(/^33\.\d%$/)
    .waitFor();
  await row(page, MARKUP).waitFor();
  await row(page, "\\xff").waitFor();
  assert.doesNotMatch(await page.locator("body").innerText(), /secret|Buckets/);
  assert.equal((await fetch(`${watch.url}/dashboard/watch`)).status, 401);
  await assertUsable(page);
  await page.setViewportSize({ width: 390, height: 800 });
  await assertUsable(page);

  await page.getByLabel("Filter by key", { exact: true }).fill("IMG");
  await row(page, "hot").waitFor({ state: "detached" });
  await redis.kill();
  await verdict(page, "watch-state", "Incomplete");
  await redis.start();
  await verdict(page, "watch-state", "Running");
});

pageTest("the result stays when the time is up", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=2");
  await redis.send("GET only");
  await page.goto(watch.link);
  await verdict(page, "watch-state", "Over");
  await verdict(page, "watch-hottest", "only");
});
