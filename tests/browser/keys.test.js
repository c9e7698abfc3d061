/** Keys with text in them. */

import assert from "node:assert/strict";
import { assertUsable, fact, pageTest, press, row, status, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";

const MARKUP = "<img src=x onerror=alert(1)><b>&amp;";
const LONG = `${"long-".repeat(50)}end`;
/** Each id, and how it is shown. */
const IDS = [
  ["a/b c?#é", "a/b c?#é"],
  ["a%2Fb", "a%252Fb"],
  ["👩‍🚀❤️", "👩‍🚀❤️"],
  ["e\u0301", "e%CC%81"],
  ["a  b ", "a%20 b%20"],
  ["a\u202eb\u200d\u00a0", "a%E2%80%AEb%E2%80%8D%C2%A0"],
  [MARKUP, MARKUP],
  [LONG, LONG],
];

async function hostWithPhotos(t) {
  const host = await Host.serve(t, "--user-rate=0");
  await host.declare("photo");
  return host;
}

for (const width of [1280, 390]) {
  const options = { viewport: { width, height: 844 } };
  pageTest(`ids are decoded, and stay text, at ${width} px`, options, async (page, t) => {
    const host = await hostWithPhotos(t);
    for (const [id] of IDS) {
      await host.react("ann", "photo", id);
      host.keep(t, () => host.get(`/v1/reactions/photo/${encodeURIComponent(id)}`), 50);
    }
    await host.rule(`photo:${LONG}`, "pin");
    await page.goto(host.link);
    for (const [, shown] of IDS) await row(page, `photo:${shown}`).waitFor();
    assert.equal(await page.locator("main img, main .key *").count(), 0);
    await page.getByRole("button", { name: `Unpin photo:${LONG}` }).waitFor();
    const isWhole = (it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight;
    const mustBeWhole = width < 720 ? ":is(#keys, #events) .key, #rules li > *" : "#rules li > *";
    const cut = `(all) => all.filter((it) => !(${isWhole})(it)).map((it) => it.textContent)`;
    assert.deepEqual(
      await page.evaluate(`(${cut})([...document.querySelectorAll("${mustBeWhole}")])`),
      [],
    );
    await assertUsable(page);

    await page.getByLabel("Filter by key or title").fill("b c?#É");
    const targets = page.locator("#keys .key").getByText(/^photo/);
    assert.deepEqual(await targets.allTextContents(), ["photo:a/b c?#é"]);
    await page.getByLabel("Filter by key or title").fill("long");
    await row(page, `photo:${LONG}`).getByRole("button").press("Enter");
    assert.ok(await page.locator("#act-key").evaluate(isWhole));
    await assertUsable(page);
  });
}

pageTest(
  "a target's key and a user's are barred, pinned, purged and found",
  {},
  async (page, t) => {
    const host = await hostWithPhotos(t);
    const [user, id] = ["auth0|a:b", "a/b %41👍"];
    const escaped = encodeURIComponent(id);
    await host.react(user, "photo", id);
    host.keep(t, () => host.get(`/v1/reactions/photo/${escaped}`, { "X-User-Id": user }));

    for (const [key, shown] of [
      [`photo:${escaped}`, "photo:a/b %2541👍"],
      [`thumb:auth0%7Ca%3Ab:photo:${escaped}`, "thumb:auth0|a%3Ab:photo:a/b %2541👍"],
    ]) {
      await page.goto(host.link);
      const act = async (name) => {
        await row(page, shown).getByRole("button").press("Enter");
        await page.getByText(`In the API: ${key}`).waitFor();
        await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
      };
      const rules = async () =>
        (await host.get("/v1/hot/rules")).rules.map((it) => it.key + it.rule);
      for (const [action, state] of [
        ["Bar", "Barred"],
        ["Pin", "Pinned"],
      ]) {
        await act(action);
        await row(page, shown).getByText(state).waitFor();
        assert.deepEqual(await rules(), [key + action.toLowerCase()]);
      }
      await act("Purge");
      await page.getByText(`${shown} is purged`).waitFor();
      await page.getByRole("button", { name: `Unpin ${shown}` }).click();
      await page.getByText(`${shown} is unpinned`).waitFor();
      assert.deepEqual(await rules(), []);

      await act("Find");
      await verdict(page, "standing", "Hot");
      assert.equal(await page.locator("#sought").inputValue(), shown);
      await page.goto("about:blank");
    }
  },
);

pageTest("a typed % is part of the id or an escape, whichever is in use", {}, async (page, t) => {
  const host = await hostWithPhotos(t);
  const likes = { "/caf%C3%A9/": 1, "a%2Fb": 2, "a/b": 3, "a%252Fb": 4, zoë: 5 };
  for (const [id, count] of Object.entries(likes)) {
    for (let user = 0; user < count; user += 1) await host.react(`u${user}`, "photo", id);
  }
  host.keep(t, () => host.get(`/v1/reactions/photo/${encodeURIComponent("/caf%C3%A9/")}`));
  await page.goto(host.link);
  await status(page, "Live");
  await page.getByLabel("Filter by key or title").fill("/caf%C3%A9/");
  await row(page, "photo:/caf%25C3%25A9/").waitFor();

  await page.getByRole("link", { name: "Reactions" }).click();
  await page.getByLabel("Trending: photo").waitFor();
  const shows = (id) => fact(page, "like").getByText(String(likes[id])).waitFor();
  for (const [typed, id] of [
    ["/caf%C3%A9/", "/caf%C3%A9/"],
    ["zo%C3%AB", "zoë"],
    ["%2Fcaf%25C3%25A9%2F", "/caf%C3%A9/"],
    ["a%2Fb", "a%2Fb"],
  ]) {
    await page.locator("#target").fill(`photo:${typed}`);
    await shows(id);
  }
  await press(page, "Show photo:a/b instead");
  await shows("a/b");
  // This row's text is also the id of another target.
  await page.locator(".leaders").getByText("photo:a%252Fb", { exact: true }).click();
  await shows("a%2Fb");
  await page.reload();
  await shows("a%2Fb");

  await page.getByRole("link", { name: "Buckets" }).click();
  await page.locator("#map-counts").waitFor();
  await page.locator("#sought").fill("photo:/caf%C3%A9/");
  await verdict(page, "standing", "Hot");
});

for (const width of [1280, 360]) {
  const options = { viewport: { width, height: 844 } };
  pageTest(`paths are shown whole on every page, at ${width} px`, options, async (page, t) => {
    const host = await hostWithPhotos(t);
    const path = `/${"shared/".repeat(10)}differs/${"shared/".repeat(10)}index.html`;
    await host.react("ann", "photo", path);
    host.keep(t, () => host.get(`/v1/reactions/photo/${encodeURIComponent(path)}`));
    const assertWhole = async (within) => {
      const key = page.locator(within).getByText(`photo:${path}`, { exact: true }).first();
      await key.waitFor();
      const isWhole = await key.evaluate((it) => {
        const text = document.createRange();
        text.selectNodeContents(it);
        const frame = it.closest("td, li, p").getBoundingClientRect();
        return text.getBoundingClientRect().right <= frame.right + 1;
      });
      assert.ok(isWhole, within);
    };
    await page.goto(host.link);
    for (const within of ["#hottest", "#keys", "#events"]) await assertWhole(within);
    await row(page, `photo:${path}`).getByRole("button").press("Enter");
    await press(page, "Find");
    await verdict(page, "standing", "Hot");
    await page.locator("#map-counts").focus();
    await assertWhole("#bucket-details");
    await page.getByRole("link", { name: "Reactions" }).click();
    await assertWhole("#rankings");
    await page.getByRole("link", { name: "Lab" }).click();
    await page.locator("#lab-keys tr").first().waitFor();
    const file = { name: "keys", mimeType: "text/plain", buffer: Buffer.from(`photo:${path}\n`) };
    await page.locator("#lab-file").setInputFiles(file);
    await assertWhole("#lab-keys");
  });
}
