/** The Reactions page, and the key that can only look. */

import assert from "node:assert/strict";
import {
  assertUsable,
  fact,
  pageTest,
  press,
  refreshed,
  row,
  status,
  verdict,
} from "./support/browser.js";
import { API_KEY, Host } from "./support/host.js";

const VIEW_KEY = "a-key-for-the-wall";
const ODD_IDS = ["a/b?c#d", "50%", "<b>", "zoë"];

const leaders = async (page, type) => {
  const rows = await page.getByLabel(`Trending: ${type}`).getByRole("button").allInnerTexts();
  return rows.map((text) => text.split(/\s+/).join(" "));
};

pageTest(
  "each type's trending targets and a target's counts are the true ones",
  {},
  async (page, t) => {
    const host = await Host.serve(t);
    await host.declare("vote", { kinds: ["up", "<b>", "2", "1"], read: "key" });
    await host.declare("quiet");
    await host.createPost("7", "Seven");
    await host.like(1, "7");
    for (const user of ["a", "b", "c"]) await host.react(user, "vote", "x/é", "up");
    await host.react("d", "vote", "x/é", "1");
    await host.react("a", "vote", "<i>", "<b>");
    await page.goto(host.link);
    await page.getByRole("link", { name: "Reactions" }).click();
    await page.getByLabel("Trending: post").getByText("Seven").waitFor();
    await page.getByLabel("Trending: vote").getByText("vote:<i>").waitFor();
    assert.deepEqual(await leaders(page, "post"), ["1 post:7 Seven 1"]);
    assert.deepEqual(await leaders(page, "vote"), ["1 vote:x/é 4", "2 vote:<i> 1"]);
    await page.getByLabel("Trending: quiet").getByText("No reactions in that time").waitFor();

    await page.getByRole("button", { name: "vote:x/é" }).click();
    await fact(page, "up").getByText("3").waitFor();
    assert.equal(
      (await page.locator("#target-counts").innerText()).split(/\s+/).join(" "),
      "up 3 <b> 0 2 0 1 1",
    );
    await host.react("e", "vote", "x/é", "up");
    await fact(page, "up").getByText("4").waitFor();
    await assertUsable(page);

    for (const [typed, answer] of [
      ["007", "Seven"],
      ["post:8", /no post/],
      ["nope:1", "There is no type nope"],
    ]) {
      await page.locator("#target").fill(typed);
      await page.locator("#target-panel").getByText(answer).waitFor();
    }
    await page.getByLabel("Type of target").selectOption("vote");
    await refreshed(page, "trending");
    assert.deepEqual(await page.locator("#rankings h2").allTextContents(), ["vote"]);
    const { keys } = await host.get("/v1/hot?by=reads");
    assert.deepEqual(keys, [], "looking counted as reading");
    assert.match(await (await fetch(`${host.url}/metrics`)).text(), /^thumbup_refused_total 0$/m);
  },
);

const says = (page, id, text) => page.locator(`#${id}`).getByText(text).waitFor();

/** The status with which the host answers a like. */
async function like(host, user, id) {
  const url = `${host.url}/v1/reactions/photo/${encodeURIComponent(id)}/like`;
  const headers = { Authorization: `Bearer ${API_KEY}`, "X-User-Id": user };
  return (await fetch(url, { method: "PUT", headers })).status;
}

/** Waits for the first answer, until which the page takes no input. */
async function open(page, link) {
  await page.goto(link);
  await page.getByRole("link", { name: "Reactions" }).click();
  await page.getByLabel("Trending: post").waitFor();
}

pageTest("a locked target refuses likes, and the view key only sees that", {}, async (page, t) => {
  const host = await Host.serve(t, `--view-key=${VIEW_KEY}`);
  await host.declare("photo", { read: "anyone" });
  await open(page, host.link);
  const lock = async (id) => {
    await page.locator("#target").fill(`photo:${id}`);
    await says(page, "lock", "Not locked.");
    await press(page, "Lock");
    await says(page, "lock", /^Locked/);
    assert.equal(await like(host, "ann", id), 403, id);
  };
  for (const id of [...ODD_IDS, "a:b"]) {
    await lock(id);
    await press(page, "Unlock");
    await says(page, "lock", "Not locked.");
    assert.equal(await like(host, "ann", id), 200, id);
  }
  await lock("fox");
  await page.locator("#user").fill("ann");
  await says(page, "ban", "“ann” is not banned.");
  await press(page, "Sign out");
  assert.doesNotMatch(await page.locator("#reactions-page").textContent(), /“ann”|Locked/);

  await open(page, `${host.url}/#key=${VIEW_KEY}`);
  await page.locator("#target").fill("photo:fox");
  await says(page, "lock", /^Locked/);
  assert.equal(await page.getByRole("button", { name: /lock|ban/i }).count(), 0);
  assert.equal(await page.locator("#user-panel").isVisible(), false);
});

pageTest(
  "a ban hides or keeps a user's reactions, and lifting it brings them back",
  { viewport: { width: 360, height: 740 }, expectedErrors: /status of 503/ },
  async (page, t) => {
    const host = await Host.serve(t);
    await host.declare("photo");
    for (const user of ODD_IDS) await host.react(user, "photo", "fox");
    await open(page, host.link);
    await page.locator("#target").fill("photo:fox");
    const act = async (button, state, likes) => {
      await press(page, button);
      await says(page, "ban", state);
      await fact(page, "like").getByText(String(likes)).waitFor();
      assert.deepEqual((await host.get("/v1/reactions/photo/fox")).counts, { like: likes });
    };
    for (const user of ODD_IDS) {
      await page.locator("#user").fill(user);
      await act("Ban", `“${user}” is banned. Their reactions do not count.`, 3);
      await act("Lift ban", `“${user}” is not banned.`, 4);
    }
    await page.locator("#user").fill("50%");
    await page.getByLabel("Keep their reactions").check();
    await act("Ban", "Their reactions still count.", 4);
    assert.equal(await like(host, "50%", "owl"), 403);
    await page.getByLabel("Keep their reactions").uncheck();
    await act("Ban", "Their reactions do not count.", 3);

    const refusal = { status: 503, json: { detail: "the <b>database is down" } };
    await page.route("**/ban", (route) => route.fulfill(refusal));
    await press(page, "Lift ban");
    await says(page, "ban-failure", "503: the <b>database is down.");
    await says(page, "ban", "“50%” is banned.");
    await assertUsable(page);
    await page.locator("#user").fill("x".repeat(255));
    await says(page, "ban", "is not banned.");
    assert.equal(await page.locator("#ban-failure").textContent(), "");
    await assertUsable(page);
    await page.locator("#user").fill("..");
    await says(page, "user-problem", "A user id is text");
    assert.equal(await page.locator("#ban").isVisible(), false);
  },
);

pageTest("the view key shows every page, and offers nothing to change", {}, async (page, t) => {
  const host = await Host.serve(t, `--view-key=${VIEW_KEY}`, "--hot-width=64");
  await host.heat(t, "1", "Hot");
  await host.rule("post:1", "pin");
  await page.goto(`${host.url}/#key=${VIEW_KEY}`);
  await row(page, "post:1").getByText("Pinned").waitFor();
  await page.locator("#rules").getByText("post:1").waitFor();
  await page.getByText("View only").waitFor();
  const offered = await page.locator("#board").getByRole("button").allInnerTexts();
  assert.deepEqual(offered, ["Pause", "Export view"]);

  await page.getByRole("link", { name: "Reactions" }).click();
  await page.getByLabel("Trending: post").waitFor();
  await page.getByRole("link", { name: "Buckets" }).click();
  await page.getByText("Buckets 0 to 63").waitFor();
  await page.locator("#map-counts").hover();
  await refreshed(page, "sketch");
  await status(page, "Live");
  await verdict(page, "size", /Measuring|Large enough/);
});
