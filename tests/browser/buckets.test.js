import assert from "node:assert/strict";
import { fact, pageTest, verdict } from "./support/browser.js";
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
  const host = await Host.serve(t, "--hot-width=100000", "--hot-depth=5", "--hot-min-count=50");
  await open(page, host);
  await page.getByText("Buckets 0 to 99,999, 4 to a tile").waitFor();
  await verdict(page, "size", "Large enough");
  const picture = () => page.locator("#map-counts").evaluate((canvas) => canvas.toDataURL());
  const empty = await picture();
  const why = (text) => page.locator("#standing-detail").getByText(text).waitFor();

  await page.getByLabel("Look up a key").last().fill("post:7");
  await why("not been asked for");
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

pageTest("a crowded sketch shows takeovers, and is called too small", {}, async (page, t) => {
  const host = await Host.serve(t, "--hot-width=8", "--hot-k=150");
  await open(page, host);
  await verdict(page, "size", "Large enough");
  assert.equal(await page.locator("#map-takeovers").evaluate(ink), 0);

  host.keep(t, (round) => host.scan(round + 1), 50);
  await verdict(page, "size", "Too small");
  await page.getByText("--hot-width 32").waitFor();
  await page.waitForFunction(`(${ink})(document.getElementById("map-takeovers")) > 0`);
});
