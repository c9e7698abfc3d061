/** Each verdict and figure, against what the test itself has sent. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { HOST_AWAY, inL1, pageTest, row, status, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { Redis } from "./support/redis.js";

const share = (page, key) => row(page, key).locator(".share");
const tone = (page, id) => page.locator(`#${id}`).getAttribute("data-tone");

/**
 * Repeats a round of requests until the test ends. The returned function waits until each of the
 * chart's figures is so many for each round that was really sent, and gives the verdict's detail.
 */
function traffic(page, t, host, round) {
  const sentMs = [];
  host.keep(t, (index) => round(index).then(() => sentMs.push(Date.now())), 20);
  return async (expected) => {
    for (const deadline = Date.now() + 20_000; ; ) {
      await page.waitForResponse("**/dashboard/overview*");
      const rate = sentMs.filter((atMs) => atMs > Date.now() - 3500).length / 3.5;
      const detail = await page.locator("#cache-detail").innerText();
      const shown = { Verdict: Number(/The database answers ([\d.]+)/.exec(detail)?.[1]) };
      for (const name of ["L1", "Database"])
        shown[name] = Number(await page.locator(`#legend .${name.toLowerCase()} dd`).innerText());
      const isNear = ([name, each]) => Math.abs(shown[name] - each * rate) < 0.2 * rate;
      if (Object.entries({ ...expected, Verdict: expected.Database }).every(isNear)) return detail;
      assert.ok(Date.now() < deadline, `${JSON.stringify(shown)} for ${rate} rounds a second`);
    }
  };
}

/** Reads a long tail of photos, and returns how many of the true top 100 the host lists. */
async function measureRecall(host) {
  await host.declare("photo");
  const counts = new Map();
  let state = 1;
  const random = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  for (let request = 0; request < 300; request += 1) {
    const ids = new Set(Array.from({ length: 100 }, () => Math.floor(5000 * random() ** 2)));
    for (const id of ids) counts.set(`photo:${id}`, 1 + (counts.get(`photo:${id}`) ?? 0));
    await host.get(`/v1/reactions/photo?id=${[...ids].join("&id=")}`);
  }
  const listed = new Set((await host.get("/v1/hot")).keys.map(({ key }) => key));
  const ranked = [...counts].sort(([a, m], [b, n]) => n - m || listed.has(b) - listed.has(a));
  return ranked.slice(0, 100).filter(([key]) => listed.has(key)).length;
}

pageTest("the verdict on the sketch's size follows what it really loses", {}, async (page, t) => {
  const hosts = [];
  for (const width of [2, 2048]) {
    const host = await Host.serve(t, "--hot-k=100", `--hot-width=${width}`);
    hosts.push([host, await measureRecall(host)]);
  }
  assert.ok(hosts[0][1] < 85 && hosts[1][1] >= 95, `${hosts.map(([, recall]) => recall)}`);
  for (const [host, recall] of hosts) {
    await page.goto(host.link);
    await page.getByRole("link", { name: "Buckets" }).click();
    await verdict(page, "size", recall >= 95 ? "Large enough" : "Too small", { timeout: 60_000 });
    const isNear = (recall) => {
      const shown = /([\d.]+)% of the 100 hottest/.exec(document.body.textContent)?.[1];
      return Math.abs(shown - recall) <= 5;
    };
    await page.waitForFunction(isNear, recall, { timeout: 60_000 });
  }
});

pageTest(
  "a post that gets only likes has all the traffic, and none is absorbed",
  {},
  async (page, t) => {
    const host = await Host.serve(t);
    await host.createPost("1", "Liked");
    await host.readPost("1", 10);
    host.keep(t, (round) => host.like(round + 1, "1"));
    await page.goto(host.link);
    await share(page, "post:1").getByText("100%").waitFor();
    await page
      .locator("#cache-detail")
      .getByText(/^100% of its requests are writes/)
      .waitFor();
    assert.equal(await tone(page, "cache"), "plain");
  },
);

for (const ack of ["database", "journal"]) {
  pageTest(
    `signed-in reads count once, and their lookups are told, with ${ack}`,
    {},
    async (page, t) => {
      const host = await Host.serve(t, (await Redis.launch(t)).flag, `--ack=${ack}`);
      for (const post of ["1", "2"]) await host.createPost(post, "Read");
      host.keep(t, (round) =>
        host.get(`/v1/posts/${round % 4 ? 1 : 2}`, { "X-User-Id": round + 1 }),
      );
      await page.goto(host.link);
      await share(page, "post:1")
        .getByText(/^7[3-6]\.\d%$/)
        .waitFor();
      await verdict(page, "cache", "Absorbing only the counts");
      host.keep(t, () => host.get("/v1/posts/999"), 0);
      await inL1(page, "post:999", "No");
    },
  );
}

const HOT = "/v1/posts/1";
const COLD = (round) => `/v1/reactions/photo/${round}`;
for (const [name, paths, expected, percent] of [
  ["signed-in reads of a cached post", () => [[HOT, 1]], { L1: 0, Database: 1 }, 0],
  ["a signed-in minority", () => [[HOT, 1], [HOT], [HOT]], { L1: 2, Database: 1 }, 67],
  ["signed-in misses", (round) => [[HOT], [COLD(round), 1]], { L1: 1, Database: 1 }, 50],
  ["lists, which no cache holds", () => [["/v1/me/likes", 1]], { L1: 0, Database: 1 }, 0],
]) {
  pageTest(`the database is charged with ${name}`, {}, async (page, t) => {
    const host = await Host.serve(t);
    await host.createPost("1", "Read");
    await host.declare("photo");
    const shows = traffic(page, t, host, async (round) => {
      for (const [path, hasUser] of paths(round)) {
        await host.get(path, hasUser ? { "X-User-Id": round + 1 } : {});
      }
    });
    await page.goto(host.link);
    const detail = await shows(expected);
    const shown = /([\d.]+)% of reads come from a cache/.exec(detail)[1];
    assert.ok(Math.abs(shown - percent) < 10, detail);
  });
}

pageTest("a host that limits its readers is not idle", {}, async (page, t) => {
  const host = await Host.serve(t, "--user-rate=1");
  await host.createPost("1", "Read");
  host.keep(t, () => host.get(HOT, { "X-User-Id": 1 }));
  await page.goto(host.link);
  await verdict(page, "cache", "Limiting most requests");
});

pageTest("a restart of Redis hides no later fault of the database", {}, async (page, t) => {
  const [redis, dir] = [await Redis.launch(t), await mkdtemp(join(tmpdir(), "thumbup-locked-"))];
  const file = join(dir, "test.db");
  const host = await Host.serve(t, redis.flag, "--ack=journal", `--database=sqlite://${file}`);
  t.after(() => rm(dir, { recursive: true }));
  await host.createPost("1", "Liked");
  host.keep(t, (round) => host.like(round + 1, "1"), 50);
  await page.goto(host.link);
  await verdict(page, "likes", "Safe");
  await redis.kill();
  await redis.start();
  await verdict(page, "likes", "Some may be lost");

  const writer = spawn("sqlite3", ["-cmd", ".timeout 10000", file]);
  t.after(() => writer.kill());
  writer.stdin.write("BEGIN IMMEDIATE; SELECT 'locked';\n");
  await once(writer.stdout, "data");
  const lockedMs = Date.now();
  await verdict(page, "likes", "Flushing is late");
  for (let round = 0; round < 3; round += 1) {
    const detail = await page.locator("#likes-detail").innerText();
    const age = /not keeping up.* the oldest for (\d+) s.* Redis restarted/.exec(detail)?.[1];
    assert.ok(Math.abs(age - (Date.now() - lockedMs) / 1000) < 4, detail);
    await page.waitForResponse("**/dashboard/overview*");
  }
  writer.stdin.end();
  await verdict(page, "likes", "Some may be lost");
});

pageTest("a barred key is a warning, however slow and whatever its rank", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.rule("post:1", "bar");
  await host.heat(t, "1", "Barred", 50);
  await page.goto(host.link);
  await verdict(page, "cache", "It is barred from L1");
  await host.heat(t, "2", "Hotter", 15);
  await verdict(page, "cache", "A hot key is barred");
  assert.equal(await tone(page, "cache"), "warning");
});

pageTest("a key is looked up in any spelling, and what is no key is told", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.createPost("7", "Hot");
  host.keep(t, () => host.get("/v1/posts/7", { "X-User-Id": 3 }));
  await page.goto(host.link);
  await page.getByRole("link", { name: "Buckets" }).click();
  for (const [typed, headline, note] of [
    ["Post:7", "Hot", "That is post:7."],
    ["007", "Hot", "That is post:7."],
    ["THUMB:3:post:07", "Hot", "That is thumb:3:7."],
    ["psot:7", "Not a key", "There is no type psot."],
    ["post:seven", "Not a key", "A key is <type>:<id>"],
  ]) {
    await page.locator("#sought").fill(typed);
    await page.locator("#finding").getByText(note).waitFor();
    await verdict(page, "standing", headline);
  }
});

pageTest(
  "with the host away, no answer is shown for another question",
  HOST_AWAY,
  async (page, t) => {
    const host = await Host.serve(t, (await Redis.launch(t)).flag);
    await host.heat(t, "1", "Hot");
    await page.goto(host.link);
    await row(page, "post:1").getByRole("button").press("Enter");
    await page.getByRole("button", { name: "Find" }).click();
    await verdict(page, "standing", "Hot");
    await host.kill();
    await status(page, "Reconnecting");
    await page.locator("#sought").fill("post:2");
    assert.match(
      await page.locator("#finding").innerText(),
      /^–\s+Waiting for the host's answer.$/,
    );

    await page.getByRole("link", { name: "Overview" }).click();
    await row(page, "post:1").waitFor();
    await page.getByLabel("Whose traffic").selectOption("This host");
    await page.locator("#no-keys").getByText("Waiting for the host's answer").waitFor();
    await verdict(page, "hottest", "–");
  },
);
