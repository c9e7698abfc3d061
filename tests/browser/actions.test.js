/** Pinning, barring and purging do what their buttons say, to the key that was aimed at. */

import assert from "node:assert/strict";
import { fact, HOST_AWAY, inL1, pageTest, press, refreshed, row } from "./support/browser.js";
import { Host } from "./support/host.js";

const open = (page, key) => row(page, key).getByRole("button").press("Enter");
const choice = (page, name) => page.getByRole("dialog").getByRole("button", { name, exact: true });
const focused = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.id);

pageTest("a key is barred, pinned and purged from its row, by keyboard", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.heat(t, "1", "Hot");
  await page.goto(host.link);
  await inL1(page, "post:1", "Yes");
  const act = async (action) => {
    await page.getByRole("button", { name: "Pin, bar or purge post:1" }).press("Enter");
    await page
      .getByRole("dialog")
      .getByRole("button", { name: action, exact: true })
      .press("Enter");
  };
  const rules = async () => (await host.get("/v1/hot/rules")).rules.map(({ rule }) => rule);

  await act("Bar");
  await inL1(page, "post:1", "Barred");
  await fact(page, "L1").getByText("0", { exact: true }).waitFor();
  await act("Pin");
  await inL1(page, "post:1", "Pinned");
  assert.deepEqual(await rules(), ["pin"]);
  await act("Purge");
  await page.getByText("post:1 is purged on all hosts").waitFor();

  await press(page, "Unpin post:1");
  await inL1(page, "post:1", "Yes");
  assert.deepEqual(await rules(), []);
});

pageTest("a button keeps its meaning when the rule changes behind it", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.heat(t, "1", "Hot");
  await page.goto(host.link);
  await open(page, "post:1");
  await host.rule("post:1", "bar");
  await page.locator("#rules").getByText("barred").waitFor();
  await choice(page, "Bar").click();
  await page.getByText("post:1 is barred on all hosts").waitFor();
  assert.deepEqual(await host.rules(), ["post:1 bar"]);

  await open(page, "post:1");
  await host.rule("post:1", "bar", "DELETE");
  await page.locator("#rules-panel").waitFor({ state: "hidden" });
  await choice(page, "Unbar").click();
  await page.getByText("post:1 is unbarred on all hosts").waitFor();
  assert.deepEqual(await host.rules(), []);
});

pageTest("two clicks on Unpin lift one rule, however slow they are", {}, async (page, t) => {
  const host = await Host.serve(t);
  for (const post of [1, 2, 3]) await host.rule(`post:${post}`, "pin");
  await page.goto(host.link);
  const first = page.locator("#rules button").first();
  const key = (await first.getAttribute("aria-label")).split(" ")[1];
  await first.dblclick({ delay: 100 });
  await page.getByText(`${key} is unpinned`).waitFor();
  await refreshed(page, "overview");
  await page.mouse.down();
  await page.mouse.up();
  await refreshed(page, "overview");
  const others = ["post:1 pin", "post:2 pin", "post:3 pin"].filter((it) => it !== `${key} pin`);
  assert.deepEqual(await host.rules(), others);
});

pageTest("a button that slides under a resting pointer is not pressed", {}, async (page, t) => {
  const host = await Host.serve(t);
  for (const post of [1, 2]) await host.rule(`post:${post}`, "pin");
  await page.goto(host.link);
  await page.locator("#rules button").last().hover();
  await page.locator("#rules").evaluate((list) => {
    list.style.paddingTop = `${list.firstChild.offsetHeight}px`;
  });
  await refreshed(page, "overview");
  await page.mouse.down();
  await page.mouse.up();
  await refreshed(page, "overview");
  assert.deepEqual(await host.rules(), ["post:1 pin", "post:2 pin"]);
});

pageTest("rows stay in place under the pointer, with their true ranks", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.heat(t, "1", "Aimed at", 100);
  await page.goto(host.link);
  await row(page, "post:1").getByRole("button").hover();
  await host.heat(t, "2", "Overtaking", 0);
  await row(page, "post:1").locator(".rank").getByText("2").waitFor();
  await page.getByText("held under the pointer").waitFor();
  await page.mouse.down();
  await page.mouse.up();
  await page.getByRole("dialog", { name: "post:1" }).waitFor();
  await page.getByRole("button", { name: "Close" }).click();
  await page.mouse.move(0, 0);
  await page.locator("#keys tr").first().getByText("Overtaking").waitFor();
});

pageTest(
  "an action shows its work while the host hangs, and keeps the focus",
  HOST_AWAY,
  async (page, t) => {
    const host = await Host.serve(t);
    await host.heat(t, "1", "Hot");
    await page.goto(host.link);
    await open(page, "post:1");
    const thaw = host.freeze();
    await choice(page, "Pin").press("Enter");
    await page.getByText("Pinning…").waitFor();
    await page.getByRole("alert").getByText("post:1 may or may not be pinned").waitFor();
    assert.equal(await focused(page), "act-pin");

    thaw();
    await page.keyboard.press("Enter");
    await inL1(page, "post:1", "Pinned");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    assert.equal(await focused(page), "Pin, bar or purge post:1");
    await page.getByRole("button", { name: "Unpin post:1" }).press("Enter");
    await inL1(page, "post:1", "Yes");
    assert.equal(await focused(page), "Unpin post:1");
  },
);

pageTest("every pin and bar is on the page, and they are counted", {}, async (page, t) => {
  const host = await Host.serve(t);
  for (let post = 1; post <= 30; post += 1)
    await host.rule(`post:${post}`, post % 3 ? "pin" : "bar");
  await page.goto(host.link);
  const rules = page.locator("#rules li");
  await rules.nth(29).waitFor();
  const [last, panel] = [
    await rules.last().boundingBox(),
    await page.locator("#rules-panel").boundingBox(),
  ];
  assert.ok(last.y + last.height <= panel.y + panel.height);
  assert.equal(await page.locator("#rules-count").textContent(), "20 pinned, 10 barred");
});
