/** `<thumb-up>` on another site's page, under a strict Content-Security-Policy. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import { blogTest, HEART, JWT, token, until, VOTES } from "./support/blog.js";
import { Host } from "./support/host.js";

test("the script is under 6 KB gzipped", () => {
  assert.ok(gzipSync(readFileSync("web/dist/thumbup.js")).length < 6000);
});

blogTest("a reader is nobody until a click, and is then remembered", [], async (blog) => {
  const head = '<link rel="canonical" href="https://blog.example/2026/caf%C3%A9/">';
  await blog.open(HEART + HEART, { path: "/amp/?utm=1", head });
  await until(blog.shown, ["like 0", "like 0"]);
  const kept = () => blog.page.evaluate(() => [localStorage.length, document.cookie]);
  assert.deepEqual([blog.calls, await kept()], [["GET reactions/page"], [0, ""]]);
  await blog.page.evaluate(() => {
    addEventListener("thumbup-change", (event) => Object.assign(window, { heard: event.detail }));
  });

  const release = blog.hold();
  await blog.click(0);
  assert.deepEqual(await blog.shown(), ["like 1*", "like 1*"]);
  release();
  const detail = { type: "page", id: "/2026/café", kind: "like", on: true };
  await until(() => blog.page.evaluate(() => window.heard), {
    ...detail,
    counts: { like: 1 },
    mine: ["like"],
  });
  assert.deepEqual(await kept(), [1, ""]);

  await blog.open(HEART, { path: "/2026/café/" });
  await until(blog.shown, ["like 1*"]);
  await blog.page.keyboard.press("Tab");
  await blog.page.keyboard.press(" ");
  await until(() => blog.counts("page", "/2026/café"), { like: 0 });
  assert.match(await blog.guest(), /^guest_[0-9a-f]{32}_/);

  // As after the host has been given another database.
  await blog.page.evaluate(() => localStorage.setItem(localStorage.key(0), "guest_a_b"));
  await blog.page.keyboard.press("Enter");
  await until(() => blog.counts("page", "/2026/café"), { like: 1 });
});

blogTest("fast clicks end in the last state, with one guest", [], async (blog) => {
  await blog.open(VOTES + HEART);
  await until(blog.shown, ["up 0, down 0", "like 0"]);
  for (const [clicks, shown, counts] of [
    [[0, 2, 1, 0, 0, 2, 2, 1], ["up 0, down 1*", "like 1*"], { up: 0, down: 1 }],
    [[0, 0], ["up 0, down 0", "like 1*"], { up: 0, down: 0 }],
    [[1, 0, 1, 0], ["up 1*, down 0", "like 1*"], { up: 1, down: 0 }],
  ]) {
    const release = blog.hold();
    for (const index of clicks) await blog.click(index);
    assert.deepEqual(await blog.shown(), shown);
    release();
    await until(() => blog.counts("comment", "c"), counts);
    await until(blog.shown, shown);
  }
  const guests = async (path) =>
    (await blog.send("GET", `reactions/${path}`)).items.map((it) => it.user_id);
  await until(async () => (await guests("page/%2F/like")).length, 1);
  await until(() => guests("comment/c/up"), await guests("page/%2F/like"));
  assert.ok(blog.calls.length <= 10, String(blog.calls));
});

blogTest("a refused click is taken back, and says so", ["--new-guest-targets=1"], async (blog) => {
  await blog.open(`${HEART}${VOTES}<thumb-up type="members" error-text="Sign in"></thumb-up>`);
  await until(blog.shown, ["like 0", "up 0, down 0", "like 0"]);
  await blog.click(0);
  await until(() => blog.counts("page", "/"), { like: 1 });
  await blog.click(1);
  await blog.click(3);
  await until(blog.shown, ["like 1*", "up 0, down 0, Not saved", "like 0, Sign in"]);
  await until(() => blog.logged.some((it) => it.includes("--new-guest-targets")), true);

  await blog.host.kill();
  await blog.click(0);
  await until(async () => (await blog.shown())[0], "like 1*, Not saved");
});

blogTest("fifty buttons make one request, and later ones work", [], async (blog) => {
  const ids = Array.from({ length: 50 }, (_, index) => `a/${index} &id=?`);
  await blog.send("POST", "reactions", {
    items: [{ type: "page", id: ids[7], kind: "like", user_id: "ann" }],
  });
  const bad = ["", "..", "x".repeat(256)];
  await blog.open(
    [...ids, ...bad].map((id) => `<thumb-up type="page" for="${id}"></thumb-up>`).join(""),
  );
  await until(blog.shown, [...ids.map((id) => `like ${Number(id === ids[7])}`), "", "", ""]);
  assert.deepEqual(blog.calls, ["GET reactions/page"]);

  await blog.page.evaluate(() => {
    const added = document.createElement("thumb-up");
    added.setAttribute("type", "photo");
    document.querySelector("main").replaceChildren(added);
  });
  await until(blog.shown, ["👍 0, ❤️ 0, <b> 0, 2 0, 1 0"]);
  await blog.click(1);
  await blog.click(2);
  await until(() => blog.counts("photo", "/"), { "👍": 0, "❤️": 1, "<b>": 1, 1: 0, 2: 0 });
  await blog.page.$eval(
    "thumb-up",
    (it, id) => ["type", "for"].map((name, at) => it.setAttribute(name, ["page", id][at])),
    ids[7],
  );
  await until(blog.shown, ["like 1"]);
});

blogTest("a signed-in user's token is taken from the page", JWT, async (blog) => {
  await blog.open(`<thumb-up type="members" token="${token("ann")}"></thumb-up>`);
  await until(blog.shown, ["like 0"]);
  await blog.click(0);
  await until(() => blog.counts("members", "/"), { like: 1 });
  await blog.page.$eval(
    "thumb-up",
    (it, bob) => void Object.assign(it, { token: async () => bob }),
    token("bob"),
  );
  await until(blog.shown, ["like 1"]);
  await blog.click(0);
  const users = async () =>
    (await blog.send("GET", "reactions/members/%2F/like")).items.map((it) => it.user_id).sort();
  await until(users, ["ann", "bob"]);
  assert.equal(await blog.guest(), null);
});

blogTest("one user's clicks and state never pass to the next", JWT, async (blog) => {
  const give = (jwt) =>
    blog.page.$eval("thumb-up", (it, jwt) => void Object.assign(it, { token: () => jwt }), jwt);
  const first = async () => (await blog.shown())[0].split(", ").slice(0, 2).join(", ");
  await blog.open(`<thumb-up type="photo" token="${token("ann")}"></thumb-up>`);
  await until(first, "👍 0, ❤️ 0");
  let release = blog.hold();
  await blog.click(0);
  await blog.click(1);
  await give(token("bob"));
  await until(first, "👍 0, ❤️ 0");
  release();
  await until(() => blog.logged.some((it) => it.includes("the user has changed")), true);
  assert.deepEqual(Object.values(await blog.counts("photo", "/")), [0, 0, 1, 0, 0]);

  // A renewed token, and a move in the page, keep the button as it is.
  await give(token("ann"));
  await until(first, "👍 1*, ❤️ 0");
  release = blog.hold();
  await give(token("ann", 5e9));
  await blog.page.$eval("thumb-up", (it) => document.body.prepend(it));
  assert.equal(await first(), "👍 1*, ❤️ 0");
  release();
  await give(null);
  await until(first, "👍 1, ❤️ 0");

  await blog.page.$eval(
    "thumb-up",
    (it) => void Object.assign(it, { token: () => Promise.reject() }),
  );
  await blog.click(1);
  await until(first, "👍 1, ❤️ 0");
  await give(token("bob"));
  await blog.click(1);
  await until(async () => (await blog.counts("photo", "/"))["❤️"], 1);
});

blogTest("with storage blocked, a guest lasts as long as the page", [], async (blog) => {
  await blog.open(VOTES);
  await until(blog.shown, ["up 0, down 0"]);
  await blog.page.evaluate(() => {
    // What a browser does when its user has blocked all sites' data.
    const get = () => {
      throw new DOMException("Access is denied", "SecurityError");
    };
    Object.defineProperty(window, "localStorage", { get });
  });
  await blog.click(0);
  await until(() => blog.counts("comment", "c"), { up: 1, down: 0 });
  await blog.click(1);
  await until(() => blog.counts("comment", "c"), { up: 0, down: 1 });
});

blogTest("nothing moves, whether the host is slow, away or refuses the page", [], async (blog) => {
  const items = Array.from({ length: 1000 }, (_, user) => ({
    type: "page",
    id: "/",
    kind: "like",
    user_id: user,
  }));
  await blog.send("POST", "reactions", { items });
  const body = '<thumb-up type="page" label-like="Gefällt mir"></thumb-up><p>Weiter</p>';
  const below = async () => {
    await blog.page.evaluate(() => customElements.whenDefined("thumb-up").then(() => {}));
    return blog.page.$eval("p", (it) => it.getBoundingClientRect().top);
  };
  await blog.open(body, { name: "127.0.0.1" });
  await until(() => blog.logged.some((it) => it.includes("--cors-origins")), true);
  const top = await below();

  const release = blog.hold();
  await blog.open(body, { lang: "de" });
  assert.equal(await below(), top);
  await blog.host.kill();
  release();
  await until(() => blog.logged.some((it) => it.includes(`localhost:${blog.port} is not`)), true);
  assert.deepEqual([await blog.shown(), await below()], [[""], top]);
  await blog.host.start();
  await until(blog.shown, ["Gefällt mir 1.000"]);
  assert.equal(await below(), top);
});

blogTest("the demo's article has all three styles, and axe finds nothing", [], async (blog, t) => {
  const demo = await Host.demo(t);
  await until(() => demo.output.includes("/demo/article"), true);
  await blog.page.goto(/http\S+article/.exec(demo.output)[0]);
  await until(
    async () => (await blog.shown()).map((it) => it.split(", ").length * Boolean(it)),
    [1, 5, 2, 2],
  );
  for (const index of [0, 2, 6]) await blog.click(index);
  await until(async () => (await blog.shown()).join().split("*").length - 1, 3);
  await blog.page.evaluate(axe.source);
  for (const colorScheme of ["light", "dark"]) {
    await blog.page.evaluate(
      (it) => void Object.assign(document.documentElement.style, { colorScheme: it }),
      colorScheme,
    );
    const found = await blog.page.evaluate(async () =>
      (await axe.run()).violations.map((it) => it.id),
    );
    assert.deepEqual(found, []);
  }
});

blogTest("a page that is opened during a long outage gets its button", [], async (blog) => {
  await blog.skipPauses();
  blog.intercept = () => (blog.calls.length <= 12 ? 502 : undefined);
  await blog.open(HEART);
  await until(blog.shown, ["like 0"]);
  assert.equal(blog.calls.length, 13);
});

blogTest("a click that was saved does not stand as not saved", [], async (blog) => {
  await blog.keepStatus();
  await blog.open(HEART + HEART);
  await until(blog.shown, ["like 0", "like 0"]);
  blog.intercept = (call) => (call.startsWith("PUT") ? 503 : undefined);
  await blog.click(0);
  await until(blog.shown, ["like 0, Not saved", "like 0"]);
  blog.intercept = () => {};
  await blog.click(1);
  await until(() => blog.counts("page", "/"), { like: 1 });
  await until(blog.shown, ["like 1*", "like 1*"]);

  // Only the reply is lost.
  blog.alter = (call) => (call.startsWith("DELETE") ? false : undefined);
  await blog.click(0);
  await until(() => blog.logged.some((it) => it.includes("is away")), true);
  await until(blog.shown, ["like 0", "like 0"]);
});

blogTest("a button in a linked card does not follow the link", [], async (blog) => {
  await blog.send("PUT", "targets/comment/c/lock");
  await blog.open(`<a href="#followed">${HEART}${VOTES}</a>`);
  await until(blog.shown, ["like 0", "up 0, down 0"]);
  await blog.page.$eval("main", (it) =>
    it.addEventListener("click", () => location.assign("#routed")),
  );
  for (const index of [1, 0]) await blog.click(index);
  await until(() => blog.counts("page", "/"), { like: 1 });
  assert.equal(await blog.page.evaluate(() => location.hash), "");
});

blogTest("a locked target's buttons are disabled", [], async (blog) => {
  const disabled = () =>
    blog.page.$$eval("thumb-up >>> button", (all) => all.map((it) => it.ariaDisabled));
  await blog.send("PUT", "targets/comment/c/lock");
  await blog.open(HEART + VOTES);
  await until(disabled, ["false", "true", "true"]);
  await blog.click(1);
  assert.deepEqual(await blog.shown(), ["like 0", "up 0, down 0"]);
  await blog.send("PUT", "targets/page/%2F/lock");
  await blog.click(0);
  await until(disabled, ["true", "true", "true"]);
  assert.ok(!blog.calls.some((it) => it.startsWith("PUT reactions/comment")));
});

blogTest("a row of emoji is whole on a narrow screen", [], async (blog) => {
  await blog.send("PUT", "types/wide", { kinds: [..."👍🎉😂😮😢🔥👀🚀"] });
  await blog.page.setViewport({ width: 360, height: 640 });
  await blog.open('<thumb-up type="wide"></thumb-up><p>Below</p>');
  const fits = () =>
    blog.page.$$eval("thumb-up >>> button", (all) => {
      const { top } = document.querySelector("p").getBoundingClientRect();
      const boxes = all.map((it) => it.getBoundingClientRect());
      return boxes.map(({ right, bottom }) => right <= 360 && bottom <= top);
    });
  await until(fits, Array(8).fill(true));
});
