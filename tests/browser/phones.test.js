/** The dashboard under a finger. */

import assert from "node:assert/strict";
import { assertUsable, pageTest, row, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

/** The visible controls that are under 44 px either way. A checkbox is as large as its label. */
function smallControls() {
  return [...document.querySelectorAll("button, select, input, summary, nav a")]
    .filter((it) => it.checkVisibility())
    .map((it) => (it.type === "checkbox" ? it.closest("label") : it))
    .filter((it) => Math.min(it.offsetWidth, it.offsetHeight) < 44)
    .map((it) => it.id || it.ariaLabel || it.textContent);
}

pageTest("on a phone, every control is large enough for a finger", PHONE, async (page, t) => {
  const host = await Host.demo(t);
  const check = async (selector) => {
    await page.locator(selector).first().waitFor();
    assert.deepEqual(await page.evaluate(smallControls), []);
  };
  await page.goto(host.url);
  await check("#sign-in");
  await page.goto(host.link);
  await page.getByLabel("Pin, bar or purge post:1", { exact: true }).press("Enter");
  await check("#act");
  await page.locator("#act-pin").press("Enter");
  await check("#rules button");
  await page.getByRole("link", { name: "Reactions" }).click();
  await page.getByLabel("Trending: post").waitFor();
  await page.locator("#target").fill("photo:a%20b");
  await page.locator("#user").fill("ann");
  await page.locator("#ban").waitFor();
  await check("#lock");
  await page.getByRole("link", { name: "Buckets" }).click();
  await check("#map-counts");
  await page.getByRole("link", { name: "Lab" }).click();
  await check("#lab-keys tr");
});

pageTest(
  "on a phone, the table's header stays legible while rows are held",
  PHONE,
  async (page, t) => {
    const host = await Host.serve(t);
    await host.heat(t, "1", "Aimed at", 100);
    await page.goto(host.link);
    await row(page, "post:1").getByRole("button").hover();
    await host.heat(t, "2", "Overtaking", 0);
    await verdict(page, "hottest", "post:2");
    await page.getByText("held under the pointer").waitFor();
    const overflowing = await page
      .locator("#keys-table th")
      .evaluateAll((all) =>
        all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent),
      );
    assert.deepEqual(overflowing, []);
    await assertUsable(page);
  },
);
