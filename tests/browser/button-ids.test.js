/** `<thumb-up>` gives a page one id, and still shows what earlier scripts stored under other spellings. */

import assert from "node:assert/strict";
import { blogTest, HEART, JWT, token, until } from "./support/blog.js";

const LONG = `/${"長".repeat(90)}`;
/** Each page's id, and addresses that name it. These ids are stored, so they must never change. */
const PAGES = [
  ["/", "/index.html", "/?utm_source=a&fbclid=b", "/?"],
  ["/?p=1", "/index.html?p=1&gclid=x"],
  ["/?p=2"],
  ["/find?a=x+y&b=2", "/find/?b=2&a=x%20y"],
  ["/post", "/post/", "/post/index.html", "/p%6Fst//"],
  ["/post#c1", "/post/#c1"],
  ["/c++", "/c++/", "/c%2B%2B/", "/c%2b%2b"],
  ["/café", "/caf%C3%A9/", "/cafe%CC%81/"],
  ["/a/b"],
  ["/a%2Fb", "/a%2fb/"],
  ["/é/100%25", "/%C3%A9/100%"],
  [`${LONG.slice(0, 50)}~11751031259170`, `${LONG}/1`, `${encodeURI(LONG)}/1/`],
  [`${LONG.slice(0, 50)}~11751031259171`, `${LONG}/2`],
  ["post/?utm_source=%41"],
];
/** A page's address, and the ids that the first script stored for it, from the page itself or from `for`. */
const RELEASED = [
  ["/", "/", "/index.html"],
  ["/post/", "/post", "/post/", "/post/index.html"],
  ["/c++/", "/c++/", "/c%2B%2B/"],
  ["/caf%C3%A9/", "/café/", "/caf%C3%A9/"],
  ["/the%CC%81/", "/the\u0301/", "/thé/"],
  ["/%e3%81%82/", "/あ/", "/%e3%81%82/"],
  ["/a%20b%2Bc/", "/a b%2Bc/", "/a%20b+c/"],
  ["/%C3%A9/100%", "/%C3%A9/100%"],
  ["/50%25/", "/50%/"],
  ["/shop/?p=7", "/shop/?p=7"],
];

const list = (ids) =>
  ids.map((id) => `<thumb-up for="${id.replaceAll("&", "&amp;")}"></thumb-up>`).join("");

blogTest("every name of a page has its id, and no other page has", [], async (blog) => {
  const users = (count) => Array.from({ length: count }, (_, index) => `u${index}`);
  for (const [at, [id]] of PAGES.entries()) await blog.react("page", id, "like", ...users(at + 1));
  await blog.open(list(PAGES.flat()));
  await until(
    blog.shown,
    PAGES.flatMap((names, at) => names.map(() => `like ${at + 1}`)),
  );
});

blogTest("pages that differ in their query have their own counts", [], async (blog) => {
  await blog.react("page", "/", "like", "ann", "bob");
  const canonical = (query) => `<link rel="canonical" href="https://blog.example/${query}">`;
  for (const [path, head, id] of [
    ["/?p=1&session=9", canonical("?p=1"), "/?p=1"],
    ["/?p=2", canonical("?p=2"), "/?p=2"],
    ["/?utm_medium=mail&p=3#top", "", "/?p=3"],
  ]) {
    await blog.open(HEART, { path, head });
    await until(blog.shown, ["like 0"]);
    await blog.click(0);
    await until(() => blog.counts("page", id), { like: 1 });
  }
  await blog.open(HEART, { path: "/?session=9", head: canonical("") });
  await until(blog.shown, ["like 2"]);
});

blogTest("a click does not go to the page that an app has left", [], async (blog) => {
  await blog.keepStatus();
  for (const [method, path, next] of [
    ["pushState", "/", "/?p=2"],
    ["replaceState", "/?p=1", "/?p=12"],
    ["replaceState", "/post", "/post/2"],
  ]) {
    await blog.react("page", next, "like", "ann");
    await blog.open(HEART, { path });
    await until(blog.shown, ["like 0"]);
    await blog.page.evaluate((method, next) => history[method](null, "", next), method, next);
    await blog.click(0);
    await until(blog.shown, ["like 1, Not saved"]);
    assert.deepEqual(await blog.counts("page", path), { like: 0 });
  }
});

blogTest("what is stored under a released spelling stays on its page", [], async (blog) => {
  for (const [, ...ids] of RELEASED)
    for (const id of ids) await blog.react("page", id, "like", "ann");
  const expected = RELEASED.map((it) => `like ${it.length - 1}`);
  for (const [at, [path]] of RELEASED.entries()) {
    await blog.open(HEART, { path });
    await until(blog.shown, [expected[at]]);
  }
  // These take more ids than one request may have.
  const more = Array.from({ length: 40 }, (_, index) => `/more/${index}/`);
  await blog.react("page", "/?utm_source=list", "like", "ann");
  await blog.open(list([...more, ...RELEASED.map(([path]) => path), "/?utm_source=list"]));
  await until(blog.shown, [...more.map(() => "like 0"), "like 3", ...expected.slice(1), "like 3"]);
});

blogTest("a reaction is taken back from the spellings that hold it", JWT, async (blog) => {
  const ids = ["/post", "/post/", "/post/index.html"];
  const stored = (type, kind) =>
    Promise.all(ids.map(async (id) => (await blog.counts(type, id))[kind]));
  await blog.react("page", ids[1], "like", "ann", "bob");
  await blog.react("page", ids[2], "like", "ann");
  await blog.react("comment", ids[1], "up", "ann");
  const button = (type) => `<thumb-up type="${type}" token="${token("ann")}"></thumb-up>`;
  await blog.open(button("page") + button("comment"), { path: "/post" });
  await until(blog.shown, ["like 2*", "up 1*, down 0"]);
  await blog.click(0);
  await until(() => stored("page", "like"), [0, 1, 0]);
  await blog.click(0);
  await blog.click(2);
  await until(() => stored("page", "like"), [1, 1, 0]);
  await until(() => stored("comment", "up"), [0, 0, 0]);
  assert.deepEqual(await stored("comment", "down"), [1, 0, 0]);
  await until(blog.shown, ["like 2*", "up 0, down 1*"]);
});
