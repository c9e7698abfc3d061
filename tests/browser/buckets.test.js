import assert from "node:assert/strict";
import { fact, pageTest, refreshed, verdict } from "./support/browser.js";
import { Host } from "./support/host.js";

async function open(page, host) {
  await page.goto(host.link);
  await page.getByRole("link", { name: "Buckets" }).click();
}

/** How many of a canvas's pixels are painted. */
function ink(canvas) {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Uint32Array(data.buffer).filter(Boolean).length;
}

pageTest("a typed key is explained, and found among 100,000 buckets", {}, async (page, t) => {
  const host = await Host.serve(t, "--hot-width=100000", "--hot-min-count=50");
  await open(page, host);
  await page.getByText("Buckets 0 to 99,999, 4 to a tile").waitFor();
  await verdict(page, "size", /Measuring|Nothing to judge by/);
  const picture = () => page.locator("#map-counts").evaluate((canvas) => canvas.toDataURL());
  const empty = await picture();
  const why = (text) => page.locator("#standing-detail").getByText(text).waitFor();

  await page.getByLabel("Look up a key").last().fill("post:7");
  await why("not been asked for it");
  await host.createPost("7", "Seven");
  await host.readPost("7", 20);
  await why("below the minimum of 50");
  await host.readPost("7", 300);
  await verdict(page, "standing", "Hot");
  assert.notEqual(await picture(), empty);

  const print = await fact(page, "Fingerprint").innerText();
  const bucket = await fact(page, "Bucket").innerText();
  const owner = page.getByRole("tooltip").filter({ hasText: `Bucket ${bucket}` });
  await page.locator("#map-counts").focus();
  await owner.getByText(`${print}post:7`).waitFor();
  for (let step = 0; step < 4; step += 1) await page.keyboard.press("+");
  await page.getByText("with their cells").waitFor();
  await page.keyboard.press("Escape");
  await owner.waitFor({ state: "hidden" });

  const tile = await page.locator("#map-found").boundingBox();
  await page.mouse.move(tile.x + tile.width / 2, tile.y + tile.height / 2);
  await owner.getByText("post:7").waitFor();
  for (let step = 0; step < 4; step += 1) await page.getByLabel("Zoom out").click();
  await page.getByText("Buckets 0 to 99,999").waitFor();
});

pageTest("a crowded sketch shows takeovers", {}, async (page, t) => {
  const host = await Host.serve(t, "--hot-width=8", "--hot-k=150");
  await open(page, host);
  await page.getByText("Buckets 0 to 7").waitFor();
  assert.equal(await page.locator("#map-takeovers").evaluate(ink), 0);

  await host.declare("photo");
  const newIds = (round) => Array.from({ length: 100 }, (_, n) => `id=${round}-${n}`).join("&");
  host.keep(t, (round) => host.get(`/v1/reactions/photo?${newIds(round)}`), 50);
  while ((await page.locator("#map-takeovers").evaluate(ink)) === 0) await refreshed(page, "tiles");
});

pageTest("a double click zooms in on the bucket under the pointer", {}, async (page, t) => {
  await open(page, await Host.serve(t, "--hot-width=1048576"));
  const inView = page.locator("#in-view");
  await inView.getByText("Buckets 0 to 1,048,575").waitFor();
  const box = await page.locator("#map-counts").boundingBox();
  const [x, y] = [box.x + 0.2 * box.width, box.y + 0.3 * box.height].map(Math.round);
  let first;
  for (let step = 0; step < 5; step += 1) {
    const before = await inView.innerText();
    // Playwright's two clicks are no double click to Firefox.
    await page.mouse.click(x, y);
    await page.locator("#map-counts").dispatchEvent("dblclick", { clientX: x, clientY: y });
    await inView.filter({ hasNotText: before }).waitFor();
    const cursor = await page.locator("#map-cursor").boundingBox();
    const offsets = [x - cursor.x, y - cursor.y];
    assert.ok(
      offsets.every((it) => it >= -1 && it <= cursor.width + 1),
      `${offsets}`,
    );
    const bucket = await page.getByRole("tooltip").locator("strong").innerText();
    const number = Number(/[\d,]+\d/.exec(bucket)[0].replaceAll(",", ""));
    first ??= number;
    assert.ok(Math.abs(number - first) < 32, `${bucket} after ${first}`);
  }
});
