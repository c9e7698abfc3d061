/** `<thumb-up>` as the reader leaves, comes back, opens another tab and signs in. */

import assert from "node:assert/strict";
import { blogTest, HEART, JWT, token, until, VOTES } from "./support/blog.js";

const leave = (blog) => blog.open("", { path: "/elsewhere" });
const signIn = (blog, user) =>
  blog.page.$$eval(
    "thumb-up",
    (all, token) => void all.map((it) => Object.assign(it, { token })),
    token(user),
  );
const merges = (blog) => blog.calls.filter((it) => it === "POST me/merge").length;

blogTest("a new reader's click counts though they leave before any reply", [], async (blog) => {
  await blog.open(HEART);
  await until(blog.shown, ["like 0"]);
  const release = blog.hold();
  await blog.click(0);
  await leave(blog);
  release();
  await until(() => blog.counts("page", "/"), { like: 1 });
  await blog.open(HEART);
  await until(blog.shown, ["like 1*"]);
});

for (const [name, second, counts] of [
  ["changed", 1, { up: 0, down: 1 }],
  ["taken back", 0, { up: 0, down: 0 }],
]) {
  blogTest(`a vote that is ${name} just before leaving ends so, in any order`, [], async (blog) => {
    await blog.open(VOTES);
    await until(blog.shown, ["up 0, down 0"]);
    // The first write reaches the host last.
    const answered = [];
    let release;
    blog.alter = (call) => void answered.push(call);
    blog.intercept = () => (release ? undefined : new Promise((go) => (release = go)));
    await blog.click(0);
    await until(() => Boolean(release), true);
    await blog.click(second);
    await leave(blog);
    await until(() => answered.length, second + 1);
    release();
    await until(() => answered.includes("PUT reactions/comment/c/up"), true);
    assert.deepEqual(await blog.counts("comment", "c"), counts);
  });
}

blogTest("another tab or window shows a click, and can take it back", [], async (blog) => {
  await blog.open(HEART);
  await until(blog.shown, ["like 0"]);
  const page = await blog.page.browserContext().newPage();
  await blog.open(HEART, { page });
  await until(() => blog.shown(page), ["like 0"]);
  await blog.click(0, page);
  await until(() => blog.counts("page", "/"), { like: 1 });
  await blog.page.bringToFront();
  await until(blog.shown, ["like 1*"]);

  // As a window beside this one, which stays visible.
  await page.evaluate(() => void Object.defineProperty(document, "hidden", { value: false }));
  await blog.click(0);
  await until(() => blog.shown(page), ["like 0"]);
});

blogTest("a list that Back restores shows the click on its article", [], async (blog) => {
  await blog.open('<thumb-up for="/post/"></thumb-up>');
  await until(blog.shown, ["like 0"]);
  await blog.page.evaluate(() => void Object.assign(window, { isKept: true }));
  await blog.open(HEART, { path: "/post/" });
  await until(blog.shown, ["like 0"]);
  await blog.click(0);
  await until(() => blog.counts("page", "/post"), { like: 1 });
  await blog.page.evaluate(() => void setTimeout(() => history.back()));
  await until(() => blog.page.evaluate(() => window.isKept).catch(() => {}), true);
  await until(blog.shown, ["like 1*"]);
});

blogTest("a guest's likes go with them when they sign in", JWT, async (blog) => {
  await blog.skipPauses();
  await blog.open(HEART + VOTES);
  await until(blog.shown, ["like 0", "up 0, down 0"]);
  await blog.click(0);
  await until(() => blog.counts("page", "/"), { like: 1 });
  // The last click is still on its way, and the merge is put off three times.
  let release;
  const [statuses, kept] = [[503, 409, 202], []];
  blog.intercept = async (call) => {
    if (call.startsWith("PUT")) return new Promise((go) => (release = go));
    if (call !== "POST me/merge") return;
    kept.push(Boolean(await blog.guest()));
    return statuses.shift();
  };
  await blog.click(1);
  await until(() => Boolean(release), true);
  await signIn(blog, "ann");
  await until(blog.shown, ["like 1", "up 0, down 0"]);
  assert.equal(merges(blog), 0);
  release();
  await until(blog.shown, ["like 1*", "up 1*, down 0"]);
  assert.deepEqual([await blog.guest(), kept.slice(0, 4)], [null, [true, true, true, true]]);
  assert.equal((await blog.send("GET", "users/ann/reactions")).items.length, 2);
});

blogTest("a merge is asked for once, and if it is refused the guest stays", JWT, async (blog) => {
  await blog.open(HEART + VOTES);
  await until(blog.shown, ["like 0", "up 0, down 0"]);
  await blog.click(0);
  await until(() => blog.counts("page", "/"), { like: 1 });
  blog.intercept = (call) => (call === "POST me/merge" ? 403 : undefined);
  await signIn(blog, "ann");
  await until(() => merges(blog), 1);
  await blog.page.$eval("thumb-up", (it) => void Object.assign(it, { token: null }));
  await until(blog.shown, ["like 1*", "up 0, down 0"]);
  assert.equal(merges(blog), 1);
});
