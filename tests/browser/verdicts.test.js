/** Each verdict and figure, against what the test itself has sent. */

import assert from "node:assert/strict";
import { HOST_AWAY, inL1, pageTest, row, status, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";
import { Redis } from "./support/redis.js";

const share = (page, key) => row(page, key).locator(".share");
const tone = (page, id) => page.locator(`#${id}`).getAttribute("data-tone");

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
