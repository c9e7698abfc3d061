/** Choosing a target and reloading leave the viewer where they were. */

import assert from "node:assert/strict";
import { assertUsable, fact, pageTest, press, refreshed, status } from "./support/browser.js";
import { Host } from "./support/host.js";

const id = (n) => `/blog/2026/a-long-path-that-many-pages-share/${n}/50%25/index.html`;
const top = async (locator) => Math.round((await locator.boundingBox()).y);

/** Whether all of it is on the screen, with nothing over it. */
function isInView(element) {
  return [...element.getClientRects()].every(({ left, top, right, bottom }) =>
    [
      [left + 2, top + 2],
      [right - 2, bottom - 2],
    ].every(([x, y]) => element.contains(document.elementFromPoint(x, y))),
  );
}

for (const width of [1280, 360]) {
  const options = { viewport: { width, height: 740 } };
  pageTest(
    `a chosen row stays in place, through a reload too, at ${width} px`,
    options,
    async (page, t) => {
      const host = await Host.serve(t, "--user-rate=0");
      await host.declare("page");
      for (let n = 0; n < 60; n += 1) await host.react("ann", "page", id(n));
      await page.goto(host.link);
      await page.getByRole("link", { name: "Reactions" }).click();
      await page.getByLabel("Trending: page").waitFor();
      await page.getByLabel("Window").selectOption("24h");
      await page.getByLabel("Type of target").selectOption("page");
      const chosen = page.locator(".leaders button").nth(40);
      await chosen.evaluate((it) => scrollBy(0, it.getBoundingClientRect().top - 200));
      const [name, place] = [await chosen.locator(".key").textContent(), await top(chosen)];
      const assertShown = async () => {
        await fact(page, "like").getByText("1").waitFor();
        assert.ok(Math.abs((await top(chosen)) - place) <= 1, `${await top(chosen)} for ${place}`);
        assert.equal(await chosen.getAttribute("aria-current"), "true");
        assert.equal(await page.locator("#target-key").textContent(), name);
        for (const part of ["#target-key", "#target-counts dd", "#lock-state"]) {
          assert.ok(await page.locator(part).evaluate(isInView), part);
        }
      };
      await page.mouse.click(150, place + 10);
      await assertShown();
      await page.reload();
      await assertShown();
      assert.equal(await page.getByLabel("Window").inputValue(), "24h");
      await assertUsable(page);

      await press(page, "Close");
      assert.equal(await page.locator("#target").inputValue(), "");
      assert.ok(await chosen.evaluate((it) => it === document.activeElement && !it.ariaCurrent));
    },
  );
}

pageTest("a reload keeps each page's question, and signing out forgets it", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.heat(t, "1", "Hot");
  await page.goto(host.link);
  await status(page, "Live");
  await page.getByLabel("Rank by").selectOption("reads");
  await page.getByLabel("Filter by key or title").fill("hot");
  await page.getByRole("link", { name: "Buckets" }).click();
  await page.locator("#map-counts").waitFor();
  await page.locator("#sought").fill("post:1");
  await page.reload();
  await page.locator("#standing-headline").getByText("Hot", { exact: true }).waitFor();
  await page.getByRole("link", { name: "Overview" }).click();
  await refreshed(page, "overview");
  assert.equal(await page.locator("#measure").textContent(), "Reads/s");
  assert.equal(await page.locator("#filter").inputValue(), "hot");

  await press(page, "Sign out");
  await page.reload();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify({ ...sessionStorage })), /post:1/);
  await page.goto(host.link);
  await status(page, "Live");
  assert.equal(await page.locator("#sought").inputValue(), "");
});
