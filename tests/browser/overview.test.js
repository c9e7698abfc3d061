import assert from "node:assert/strict";
import { assertUsable, fact, HOST_AWAY, pageTest, row, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { listen } from "./support/listen.js";
import { Redis } from "./support/redis.js";

pageTest("a post turns hot on a page that is already open", {}, async (page, t) => {
  const host = await Host.serve(t, "--hot-k=1");
  await page.goto(host.link);
  await page.getByRole("heading", { name: "Nothing is hot" }).waitFor();
  await verdict(page, "cache", "Idle");
  await assertUsable(page);

  await host.heat(t, "1", "A steady post", 100);
  await page.locator("#events li", { hasText: /Entered\s*post:1/ }).waitFor();
  await host.heat(t, "9007199254740993", "A viral post", 0);
  await verdict(page, "hottest", "post:9007199254740993");
  await verdict(page, "cache", "Absorbing it");
  await verdict(page, "likes", "Safe");
  const viral = row(page, "post:9007199254740993");
  await viral.getByRole("img", { name: /Rising|New/ }).waitFor();
  assert.match(await viral.innerText(), /^1\s+post:\d+\s+A viral post/);
  assert.ok(Number.parseFloat(await viral.locator(".share").innerText()) > 50);
  await page.locator("#events li", { hasText: /Expelled\s*post:1/ }).waitFor();
  await fact(page, "L1").getByText(/[1-9]/).waitFor();
  await fact(page, "p99").getByText(/\d ms/).waitFor();

  await page.getByLabel("Filter by key or title").fill("STEADY");
  assert.deepEqual(await page.locator("#keys .key").allTextContents(), ["post:1"]);
  await page.getByLabel("Filter by key or title").fill("nothing like it");
  await page.getByRole("heading", { name: "No key matches" }).waitFor();
});

pageTest("keys rank by each measure, on this host or on all", {}, async (page, t) => {
  const host = await Host.serve(t, (await Redis.launch(t)).flag);
  const other = await host.twin(t);
  await host.heat(t, "1", "Read here", 30);
  await other.heat(t, "2", "Read elsewhere", 0);
  await host.createPost("3", "Liked here");
  host.keep(t, (round) => host.like(round + 1, "3"), 100);
  await page.goto(host.link);
  const first = (text) => page.locator("#keys tr").first().getByText(text).waitFor();

  await first("Read elsewhere");
  await fact(page, "Hosts seen").getByText("2").waitFor();
  await page.getByLabel("Whose traffic").selectOption("This host");
  await first("Read here");
  for (const [by, leader] of [
    ["By writes", "Liked here"],
    ["By bytes", /\d (Ki)?B/],
    ["By back-end time", /\d ms/],
    ["By reads", "Read here"],
  ]) {
    await page.getByLabel("Rank by").selectOption(by);
    await first(leader);
  }
  assert.equal(await row(page, "post:2").count(), 0);

  await other.kill();
  await fact(page, "Hosts seen").getByText("1, was 2").waitFor();
});

pageTest("an outage of Redis, and what it may have cost, are told", HOST_AWAY, async (page, t) => {
  const redis = await Redis.launch(t);
  const host = await Host.serve(t, redis.flag, "--ack=journal");
  await host.createPost("1", "Liked");
  host.keep(t, (round) => host.like(round + 1, "1"), 50);
  await page.goto(host.link);
  await verdict(page, "likes", "Safe");
  const alone = page.getByText("this host's alone");
  assert.deepEqual([await fact(page, "Redis").innerText(), await alone.isVisible()], ["Up", false]);

  await redis.kill();
  await verdict(page, "likes", "Refused");
  await fact(page, "Redis").getByText("Down").waitFor();
  await alone.waitFor();
  assert.equal(await fact(page, "Unflushed likes").innerText(), "Unknown");
  await assertUsable(page);

  await redis.start();
  await verdict(page, "likes", "Some may be lost");
  const warning = await page.locator("#likes-detail").innerText();
  await host.kill();
  await host.start();
  await page.reload();
  await verdict(page, "likes", "Some may be lost");
  const seconds = (text) => Date.parse(`1970-01-01T${/\d\d:\d\d:\d\d/.exec(text)[0]}Z`) / 1000;
  const apart = seconds(warning) - seconds(await page.locator("#likes-detail").innerText());
  assert.ok(Math.abs(apart) % 86_390 < 10, `${apart} s`);
});

pageTest("likes that are refused say why", {}, async (page, t) => {
  const redis = await Redis.launch(t);
  const host = await Host.serve(t, redis.flag, "--ack=journal");
  await host.createPost("1", "Liked");
  host.keep(t, (round) => host.like(round + 1, "1"), 50);
  await page.goto(host.link);
  await verdict(page, "likes", "Safe");
  await redis.send("CONFIG SET maxmemory 1");
  await verdict(page, "likes", "Refused");
  await page.getByText(/get 503: Redis is out of memory/).waitFor();
});

pageTest("markup in a title stays text", {}, async (page, t) => {
  const title = "<img src=x onerror=alert(1)><b>bold</b> &amp;";
  const host = await Host.serve(t);
  await host.heat(t, "1", title);
  const reply = await page.goto(host.link);
  await row(page, "post:1").getByText(title, { exact: true }).waitFor();
  await page.getByRole("button", { name: "Pin, bar or purge post:1" }).click();
  await page.getByRole("dialog").getByText(title, { exact: true }).waitFor();
  assert.equal(await page.locator("main img, main b:text('bold')").count(), 0);
  assert.match(reply.headers()["content-security-policy"], /^default-src 'none'/);
});

pageTest(
  "a sink's lag is the age of its oldest event, until it catches up",
  {},
  async (page, t) => {
    let reply = 500;
    const port = await listen(t, (_, response) => response.writeHead(reply).end());
    const url = `http://127.0.0.1:${port}`;
    const host = await Host.serve(t, `--webhook=${url}`, `--webhook-secret=${"A".repeat(32)}`);
    await host.declare("note", { events: true });
    await page.goto(host.link);
    const lag = fact(page, "Events to the webhook");
    await lag.getByText("Up to date").waitFor();

    const start = Date.now();
    await host.react("ann", "note", "a");
    await lag.getByText(/^([3-9]|\d\d) s behind/).waitFor();
    assert.ok(1000 * Number.parseInt(await lag.innerText(), 10) <= Date.now() - start);
    await assertUsable(page);
    reply = 204;
    await lag.getByText("Up to date").waitFor();
  },
);

pageTest("a quiet type's keys are found beside a busy one's", {}, async (page, t) => {
  const host = await Host.serve(t, "--user-rate=0");
  await host.declare("photo");
  await host.scan(1);
  host.keep(t, () => host.scan(1), 20);
  host.keep(t, () => host.get("/v1/reactions/photo/rare"), 300);
  await page.goto(host.link);
  await row(page, "post:101").waitFor();
  assert.equal(await row(page, "photo:rare").count(), 0);
  await page.getByLabel("Type of key").selectOption("photo");
  await row(page, "photo:rare").waitFor();
  assert.deepEqual(await page.locator("#keys .key").allTextContents(), ["photo:rare"]);
});
