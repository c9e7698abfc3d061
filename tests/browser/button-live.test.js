/** `<thumb-up live>`. */

import { PassThrough } from "node:stream";
import { blogTest, JWT, token, until, VOTES } from "./support/blog.js";

const live = (type, id, more = "") =>
  `<thumb-up live type="${type}" for="${id}" ${more}></thumb-up>`;

blogTest("a visible page has one stream for each type, and its counts move", [], async (blog) => {
  const streams = () => [...blog.streams].sort();
  await blog.react("page", "/a/", "like", "ann");
  await blog.open(live("page", "/a") + live("page", "/b") + live("comment", "d") + VOTES);
  await until(streams, [["/a", "/b", "/a/"], ["d"]]);
  await blog.react("page", "/a", "like", "bob");
  await blog.react("comment", "d", "down", "bob");
  await until(blog.shown, ["like 2", "like 0", "up 0, down 1", "up 0, down 0"]);

  await (await blog.page.browserContext().newPage()).bringToFront();
  await until(streams, []);
  await blog.page.bringToFront();
  await until(streams, [["/a", "/b", "/a/"], ["d"]]);
  await blog.page.$$eval("thumb-up", (all) => {
    all[0].remove();
    all[3].toggleAttribute("live");
  });
  await until(streams, [["/b"], ["d", "c"]]);

  const ids = Array.from({ length: 120 }, (_, index) => `/${index}`);
  await blog.open(ids.map((id) => live("page", id)).join(""));
  await until(streams, [ids.slice(0, 100)]);
});

blogTest(
  "a stream has the user's token, and outlasts refusals and a restart",
  JWT,
  async (blog) => {
    await blog.send("PUT", "types/club", { read: "user" });
    await blog.skipPauses();
    const statuses = [429, 503, 502];
    blog.intercept = (call) => (call === "GET live/club" ? statuses.shift() : undefined);
    await blog.open(live("club", "a", `token="${token("ann")}"`));
    await until(() => blog.streams.size, 1);
    await blog.host.kill();
    await blog.host.start();
    await blog.react("club", "a", "like", "bob");
    await until(blog.shown, ["like 1"]);
  },
);

blogTest("a stream that is ahead of a click or behind it does not show", [], async (blog) => {
  const stream = new PassThrough();
  const tell = (id, like) => stream.write(`data: ${JSON.stringify({ id, counts: { like } })}\n\n`);
  blog.alter = (call) => (call === "GET live/page" ? stream : undefined);
  await blog.open(live("page", "a") + live("page", "b"));
  await until(() => blog.streams.size, 1);
  // An event can come in pieces.
  stream.write(':\n\ndata: {"id":"b","cou');
  stream.write('nts":{"like":1}}\n\n');
  await until(blog.shown, ["like 0", "like 1"]);
  // The second for which the stream is held back after a reply ends when this test says so.
  await blog.page.evaluate(() => {
    const wait = setTimeout;
    window.setTimeout = (run, ms) =>
      ms === 1000 ? Object.assign(window, { endHold: run }) : wait(run, ms);
  });

  // The stream has counted the click, whose reply is still to come. An event for `b` marks each step.
  const release = blog.hold();
  await blog.click(0);
  await blog.react("page", "a", "like", "ann");
  tell("a", 1);
  tell("b", 2);
  await until(blog.shown, ["like 1*", "like 2"]);
  release();
  await until(blog.shown, ["like 2*", "like 2"]);
  tell("a", 1);
  tell("b", 3);
  await until(blog.shown, ["like 2*", "like 3"]);
  tell("a", 5);
  await blog.page.evaluate(() => window.endHold());
  await until(blog.shown, ["like 5*", "like 3"]);

  // An event that is held back for two clicks does not overtake a later one.
  await blog.page.evaluate(() => {
    const wait = setTimeout;
    window.holds = [];
    window.setTimeout = (run, ms) => (ms === 1000 ? window.holds.push(run) : wait(run, ms));
  });
  for (const step of [1, 2]) {
    await blog.click(0);
    await until(() => blog.page.evaluate(() => window.holds.length), step);
    tell("a", 6 + step);
    tell("b", 6 + step);
    await until(async () => (await blog.shown())[1], `like ${6 + step}`);
  }
  for (const step of [0, 1]) await blog.page.evaluate((at) => window.holds[at](), step);
  await until(blog.shown, ["like 8*", "like 8"]);
});
