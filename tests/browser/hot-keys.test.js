import assert from "node:assert/strict";
import { TopK } from "../../wasm/tests/load.js";
import { pageTest, row, status } from "./support/browser.js";
import { Host } from "./support/host.js";

pageTest("a post turns hot on a page that is already open", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.createPost("1", "A steady post");
  await host.createPost("2", "A viral post");
  await page.goto(host.link);
  await page.getByRole("heading", { name: "Nothing is hot" }).waitFor();
  const picture = () => page.locator("#buckets").evaluate((canvas) => canvas.toDataURL());
  const cold = await picture();

  await host.readPost("1", 60);
  await row(page, "post:1").waitFor();
  assert.equal(await row(page, "post:2").count(), 0);

  await host.readPost("2", 400);
  const viral = row(page, "post:2");
  await viral.locator(".rank").getByText("1", { exact: true }).waitFor();
  await viral.getByText("A viral post").waitFor();
  await viral.locator(".cached").getByText("Yes").waitFor();
  await page.getByText("460 since start").waitFor();
  assert.ok(Number.parseFloat(await viral.locator(".share").innerText()) > 50);
  assert.ok(Number.parseFloat(await page.locator("#from-l1-note").innerText()) > 50);
  assert.notEqual(await picture(), cold);
});

pageTest("the id 9007199254740993 shows exactly", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.createPost("9007199254740992", "Its neighbour");
  await host.createPost("9007199254740993", "Beyond doubles");
  await host.readPost("9007199254740993", 100);
  await page.goto(host.link);
  await row(page, "post:9007199254740993").getByText("Beyond doubles").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /9007199254740992|neighbour/);
});

pageTest("markup in a title stays text", {}, async (page, t) => {
  const title = '<img src=x onerror="alert(1)"><b>bold</b> &amp;';
  const host = await Host.serve(t);
  await host.createPost("1", title);
  await host.readPost("1", 100);
  const reply = await page.goto(host.link);
  await row(page, "post:1").getByText(title, { exact: true }).waitFor();
  assert.equal(await page.locator("table img, table b").count(), 0);
  assert.match(reply.headers()["content-security-policy"], /^default-src 'none'/);
});

pageTest("a key's bucket is found by keyboard and by pointer", {}, async (page, t) => {
  const host = await Host.serve(t);
  await host.createPost("7", "Seven");
  await host.readPost("7", 200);
  await page.goto(host.link);
  await row(page, "post:7").waitFor();
  const owner = page.getByRole("tooltip").getByText("#1 post:7");

  await page.locator("#buckets").focus();
  await owner.waitFor();
  const tile = await page.locator("#bucket-cursor").boundingBox();
  await page.keyboard.press("Escape");
  await owner.waitFor({ state: "hidden" });
  await page.mouse.move(tile.x + tile.width / 2, tile.y + tile.height / 2);
  await owner.waitFor();
});

const phone = { viewport: { width: 390, height: 844 } };

pageTest("odd keys in a wide sketch are escaped and fit a phone", phone, async (page, t) => {
  // No route of the host makes such keys, so the snapshot comes from the core itself.
  const top = new TopK({ k: 100, width: 100_000, depth: 5 });
  top.add(new Uint8Array([0x61, 0xff, 0x00]), 50);
  top.add("a\\xff\\x00", 40);
  top.add("<i>left\u202eright</i>", 30);
  top.add("long".repeat(60), 20);
  await page.route("**/v1/hot/snapshot", (route) =>
    route.fulfill({ body: Buffer.from(top.toBytes()) }),
  );

  await page.goto((await Host.serve(t)).link);
  await page.getByText("100,000 buckets of 5 cells").waitFor();
  assert.deepEqual(await page.locator(".key").allTextContents(), [
    "a\\xff\\x00",
    "a\\\\xff\\\\x00",
    "<i>left\\u{202e}right</i>",
    "long".repeat(60),
  ]);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

pageTest("the demo's link shows its traffic, in either theme", {}, async (page, t) => {
  await page.goto((await Host.demo(t)).link);
  await status(page, "Live");
  await page.locator(".cached").getByText("Yes").first().waitFor();
  await page.locator("#tiers .l1 .figure").getByText(/[1-9]/).waitFor();

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  const dark = await background();
  assert.notEqual(dark, light);
  await page.reload();
  await status(page, "Live");
  assert.equal(await background(), dark);
});
