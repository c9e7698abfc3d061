/** Other sites' pages in a real browser: the Java system's client, and one that forges its calls. */

import assert from "node:assert/strict";
import { pageTest } from "./support/browser.js";
import { Host } from "./support/host.js";
import { listen } from "./support/listen.js";

async function site(t) {
  const port = await listen(t, (_, reply) => reply.end("A page"));
  return `http://127.0.0.1:${port}`;
}

const BLOCKED = {
  expectedErrors: /CORS policy|Cross-Origin Request Blocked|Failed to load resource/,
};

pageTest("a listed page logs in and likes, and another cannot", BLOCKED, async (page, t) => {
  const [listed, other] = [await site(t), await site(t)];
  const host = await Host.demo(t, `--cors-origins=${listed}`);
  const call = (path, init) =>
    page.evaluate(
      ([url, init]) =>
        fetch(url, { credentials: "include", ...init }).then((reply) => reply.json()),
      [`${host.url}/api/${path}`, init],
    );
  const post = { method: "POST", body: '{"blogId": "600"}' };
  const json = { ...post, headers: { "Content-Type": "application/json" } };
  const isLiked = async () => (await call("blog/get?blogId=600")).data.hasThumb;

  await page.goto(listed);
  assert.deepEqual((await call("user/login?userId=1")).data, { id: "1", username: "user1" });
  assert.equal(await page.evaluate(() => document.cookie), "");
  assert.equal((await call("thumb/do", json)).data, true);
  assert.equal(await isLiked(), true);

  // Another port is the same site, so the browser sends the cookie.
  await page.goto(other);
  await assert.rejects(call("thumb/undo", json));
  await assert.rejects(call("thumb/undo", post));
  await assert.rejects(isLiked());
  await page.goto(listed);
  assert.equal(await isLiked(), true);
});
