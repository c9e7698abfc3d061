/** The page of `thumbup watch`, on a real Redis. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { assertUsable, pageTest, row, status, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { NEW_REDIS, Redis } from "./support/redis.js";

const MARKUP = "<img src=x onerror=alert(1)>";

const advice = (page, text) => page.locator("#watch-advice").getByText(text).waitFor();

/** Reads new keys of one pattern, many at a time. The returned function gives the true rate. */
function readMany(t, watch, redis, perRound, command = "GET") {
  const sentMs = [];
  const send = async (round) => {
    const ids = Array.from({ length: perRound }, (_, index) => round * perRound + index);
    await redis.send("GET hot", "GET hot", ...ids.map((id) => `${command} user:${id}:name`));
    sentMs.push(Date.now());
  };
  watch.keep(t, send, 50);
  return () => (perRound * sentMs.filter((atMs) => atMs > Date.now() - 5000).length) / 5;
}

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
  await status(page, "Redis is down");
  await advice(page, /failed for \d+ s: .*refused/);
  await redis.start();
  await verdict(page, "watch-state", "Running");
  await status(page, "Live");
  await advice(page, "has processor time to spare");
  await page.getByText(/Earlier, .* could not be reached for about \d+ s/).waitFor();
  assert.equal(await page.locator("#watch-trouble").isVisible(), false);
});

pageTest("a frozen Redis has no figures, and no blame once it is well", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=100", "--timeout=60s");
  watch.keep(t, () => redis.send("GET hot"));
  await page.goto(watch.link);
  await verdict(page, "watch-hottest", "hot");
  const thaw = redis.freeze();
  await verdict(page, "watch-hottest", "Unknown");
  await advice(page, "A long command");
  thaw();
  await verdict(page, "watch-hottest", "hot");
  await advice(page, "has processor time to spare");

  redis.send("CONFIG SET lua-time-limit 100", 'EVAL "while true do end" 0').catch(() => {});
  await page.locator("#watch-trouble").getByText("Redis is busy with a script").waitFor();
  await advice(page, "A long command");
});

pageTest("a pattern's rate includes the keys that are not listed", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=100");
  const truth = readMany(t, watch, redis, 100);
  await page.goto(watch.link);
  await page.getByLabel("Group by pattern").check();
  await page.getByText("over the last 5 s").waitFor();
  for (const deadline = Date.now() + 10_000; ; await page.waitForResponse("**/dashboard/watch")) {
    const shown = await row(page, "user:*:name").locator(".rate").innerText();
    if (Math.abs(shown.replace(",", "") / truth() - 1) < 0.15) break;
    assert.ok(Date.now() < deadline, `${shown} for ${truth()}`);
  }
  await page.getByLabel("Group by pattern").uncheck();
  await page.getByText("a row with ≥ may be counted too low").waitFor();
});

pageTest("a pattern that HOTKEYS saw only in part is marked", {}, async (page, t) => {
  if (!existsSync(NEW_REDIS)) return t.skip("needs a Redis with HOTKEYS");
  const redis = await Redis.launch(t, NEW_REDIS);
  const watch = await Host.watch(t, redis.url);
  await page.goto(watch.link);
  await page.getByLabel("Group by pattern").check();
  // HOTKEYS leaves out a command that takes less than a microsecond, as a GET may.
  const slow = 'EVAL "for i = 1, 1000 do end" 1';
  const stop = watch.keep(t, () => redis.send(`${slow} user:1:name`, `${slow} user:2:name`));
  const rate = row(page, "user:*:name").locator(".rate");
  await rate.getByText(/^\d/).waitFor();
  await stop();
  readMany(t, watch, redis, 20, slow);
  await rate.getByText(/^≥/).waitFor();
  await page.getByText("HOTKEYS lists 64 keys a second").waitFor();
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
  await page.getByText(/by MONITOR\. \d+ s left; --seconds sets/).waitFor();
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
  await advice(page, /failed for \d+ s: /);
});

pageTest("the result stays when the time is up", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const watch = await Host.watch(t, redis.url, "--monitor", "--seconds=2");
  await redis.send("GET only");
  await page.goto(watch.link);
  await verdict(page, "watch-state", "Over");
  await verdict(page, "watch-hottest", "only");
  await status(page, "Ended");
  await page.getByText("run it again with --seconds").waitFor();
});
