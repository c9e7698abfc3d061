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
  await verdict(page, "watch-load", "Unknown");
  await redis.start();
  await verdict(page, "watch-state", "Running");
});

pageTest("keys stay apart, group by pattern, and the link signs in", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=100");
  const long = `report:${"x".repeat(300)}:the-end`;
  const keys = ["user:1:name", "user:2:name", long, '"a b"', '"a  b"'];
  watch.keep(t, () => redis.send(`MGET ${keys.join(" ")}`, "HSET cart:7 a 1"));
  await page.goto(watch.url);
  await page.getByLabel("API key").fill(watch.link);
  await page.keyboard.press("Enter");
  await page.getByText(/by MONITOR\. \d+ s left\.$/).waitFor();
  await row(page, "cart:7").getByText("hash, 1 field").waitFor();
  for (const label of ["a b", "a\\x20\\x20b"]) await row(page, label).waitFor();
  const endShows = await page.getByTitle(long).evaluate((key) => {
    const tail = document.createRange();
    tail.selectNode(key.lastChild);
    return tail.getBoundingClientRect().right <= key.closest("td").getBoundingClientRect().right;
  });
  assert.ok(endShows);

  await page.getByLabel("Group by pattern").check();
  await row(page, "user:*:name").waitFor();
  const rates = await page
    .locator("#watch-keys tr")
    .evaluateAll((rows) =>
      rows.map((it) => [".key", ".rate"].map((cell) => it.querySelector(cell).textContent)),
    );
  const rate = (label) => Number(new Map(rates).get(label).replace(",", ""));
  assert.ok(Math.abs(rate("user:*:name") - 2 * rate("a b")) <= 1.5, String(rates));
  await page.setViewportSize({ width: 390, height: 800 });
  await assertUsable(page);
});

pageTest("the result tells of an outage that has passed", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=8");
  await redis.kill();
  await redis.start();
  await page.goto(watch.link);
  await verdict(page, "watch-state", "Over, with gaps");
  await page.getByText(/could not be reached for about \d+ s/).waitFor();
});

pageTest("the result stays when the time is up", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=2");
  await redis.send("GET only");
  await page.goto(watch.link);
  await verdict(page, "watch-state", "Over");
  await verdict(page, "watch-hottest", "only");
});
