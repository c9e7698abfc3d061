/**
 * A blog on another origin than its host, in Chromium and in Firefox. Puppeteer drives both, since
 * Playwright needs a Firefox of its own.
 */

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import puppeteer from "puppeteer-core";
import { API_KEY, Host } from "./host.js";
import { listen } from "./listen.js";
import { CHROMIUM_FLAGS, program } from "./programs.js";

export const HEART = '<thumb-up type="page"></thumb-up>';
export const VOTES = '<thumb-up type="comment" for="c"></thumb-up>';
const SECRET = "a-secret-of-32-bytes-for-the-tests";
export const JWT = [`--jwt-secret=${SECRET}`, "--jwt-issuer=us", "--jwt-audience=likes"];

export function token(sub, exp = 4e9) {
  const parts = [{ alg: "HS256" }, { sub, iss: "us", aud: "likes", exp }];
  const text = parts.map((it) => Buffer.from(JSON.stringify(it)).toString("base64url")).join(".");
  return `${text}.${createHmac("sha256", SECRET).update(text).digest("base64url")}`;
}

const WAIT_MS = 30_000;
const TYPES = {
  page: { guests: true },
  comment: { kinds: ["up", "down"], exclusive: true, guests: true },
  photo: { kinds: ["👍", "❤️", "<b>", "2", "1"], guests: true },
  members: {},
};
const LAUNCHES = {
  Chromium: () => ({
    executablePath: program("chromium"),
    args: ["--no-sandbox", ...CHROMIUM_FLAGS],
  }),
  Firefox: () => ({ browser: "firefox", executablePath: program("firefox-esr") }),
};

const browsers = new Map();
after(() => Promise.all([...browsers.values()].map((it) => it.close())));

/** Runs the test in each browser, with a new blog and host. */
export function blogTest(name, flags, body) {
  for (const [browser, options] of Object.entries(LAUNCHES)) {
    if (process.env.TEST_BROWSERS?.split(",").includes(browser) === false) continue;
    test(`${name}, in ${browser}`, { timeout: 180_000 }, async (t) => {
      if (!browsers.has(browser)) browsers.set(browser, await puppeteer.launch(options()));
      const context = await browsers.get(browser).createBrowserContext();
      t.after(() => context.close());
      const blog = await Blog.start(t, await context.newPage(), flags);
      await body(blog, t);
      assert.deepEqual(blog.errors, []);
    });
  }
}

/** Waits until `read` gives `expected`. */
export async function until(read, expected) {
  const deadline = Date.now() + WAIT_MS;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await sleep(25);
  assert.deepEqual(await read(), expected);
}

class Blog {
  /** The pages' uncaught exceptions, and what they have logged. */
  errors = [];
  logged = [];
  /** The requests that have reached the host's API, without preflights. */
  calls = [];
  /** Requests wait for this. */
  gate = Promise.resolve();
  /** Sees each of `calls` first. It may wait, and may give a status to answer with in the host's place. */
  intercept = () => {};
  /** Sees the host's reply to each of `calls`, and may give the stream to pass on, or `false` to lose it. */
  alter = () => {};
  /** The ids of each live stream that is open. */
  streams = new Set();
  #html = "";
  #headers = {};

  static async start(t, page, flags) {
    const blog = new Blog();
    blog.page = page.on("pageerror", ({ message }) => {
      // Firefox reports a failed request here too, though the script has caught it.
      if (!/^Cross-Origin Request Blocked|favicon\.ico/.test(message)) blog.errors.push(message);
    });
    page.on("console", (message) => blog.logged.push(message.text()));
    blog.port = await listen(t, (_, reply) => reply.writeHead(200, blog.#headers).end(blog.#html));
    blog.host = await Host.serve(t, `--cors-origins=http://localhost:${blog.port}`, ...flags);
    blog.api = `http://127.0.0.1:${await listen(t, (...args) => blog.#relay(...args))}`;
    for (const [name, type] of Object.entries(TYPES)) await blog.send("PUT", `types/${name}`, type);
    return blog;
  }

  async #relay(asked, reply) {
    const { method, url, headers } = asked;
    const isCall = url.startsWith("/v1/") && method !== "OPTIONS";
    const call = `${method} ${url.slice(4).split("?")[0]}`;
    // Read at once, since the page may have gone by the time that the request is passed on.
    const body = await buffer(asked);
    if (isCall) {
      this.calls.push(call);
      await this.gate;
      const status = await this.intercept(call);
      const allowed = { "Access-Control-Allow-Origin": headers.origin };
      if (status) return reply.writeHead(status, allowed).end("{}");
    }
    const passed = request(this.host.url + url, { method, headers }, (answer) => {
      const source = (isCall ? this.alter(call, answer) : undefined) ?? answer;
      if (!source) return reply.writeHead(502).end();
      if (call.startsWith("GET live/") && answer.statusCode === 200 && !reply.destroyed) {
        const ids = new URLSearchParams(url.split("?")[1]).getAll("id");
        this.streams.add(ids);
        reply.on("close", () => this.streams.delete(ids));
      }
      answer.on("error", () => reply.destroy());
      source.pipe(reply.writeHead(answer.statusCode, answer.headers));
    });
    passed.on("error", () => reply.destroy()).end(body);
  }

  /** With the API key. */
  async send(method, path, body) {
    const headers = { Authorization: `Bearer ${API_KEY}` };
    const reply = await fetch(`${this.host.url}/v1/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    assert.ok(reply.ok, `${path} answered ${reply.status}`);
    return reply.status === 204 ? undefined : reply.json();
  }

  /** Has each of `users` react. */
  react(type, id, kind, ...users) {
    const items = users.map((user_id) => ({ type, id, kind, user_id }));
    return this.send("POST", "reactions", { items });
  }

  async counts(type, id) {
    return (await this.send("GET", `reactions/${type}/${encodeURIComponent(id)}`)).counts;
  }

  /** Opens a page whose policy allows the host's script and its API, and nothing else. */
  open(body, { path = "/", head = "", lang = "en", name = "localhost", page = this.page } = {}) {
    const allowed = `default-src 'none'; script-src ${this.api}; connect-src ${this.api}`;
    this.#headers = {
      "Content-Type": "text/html; charset=utf-8",
      "Content-Security-Policy": `${allowed}; require-trusted-types-for 'script'`,
    };
    this.#html = `<!doctype html><html lang="${lang}"><title>A blog</title>${head}
      <script src="${this.api}/thumbup.js" async></script><main><h1>A post</h1>${body}</main>`;
    return page.goto(`http://${name}:${this.port}${path}`);
  }

  /** Has later pages' pauses between attempts, which are of 1 s and more, end at once. Timeouts stay. */
  skipPauses() {
    return this.page.evaluateOnNewDocument(() => {
      const wait = setTimeout;
      window.setTimeout = (run, ms, ...rest) =>
        wait(run, ms > 1000 && ms % 1000 ? 20 : ms, ...rest);
    });
  }

  /** Keeps a status from timing out, so that only the element's own decision clears it. */
  keepStatus() {
    return this.page.evaluateOnNewDocument(() => {
      const wait = setTimeout;
      window.setTimeout = (run, ms, ...rest) => (ms === 5000 ? 0 : wait(run, ms, ...rest));
    });
  }

  /** The guest's token, or `null`. */
  guest = () => this.page.evaluate((key) => localStorage.getItem(key), `thumbup:${this.api}`);

  /** Holds requests back until the result is called. */
  hold() {
    let release;
    this.gate = new Promise((resolve) => {
      release = resolve;
    });
    return release;
  }

  /** Each element's buttons by their labels, with `*` for those that are pressed, and its status. */
  shown = (page = this.page) =>
    page.$$eval("thumb-up", (all) =>
      all.map(({ shadowRoot }) => {
        const parts = [...(shadowRoot?.querySelectorAll("button, [role=status]") ?? [])];
        const text = (it) => it.ariaLabel ?? it.textContent;
        const texts = parts.map((it) => text(it) + (it.ariaPressed === "true" ? "*" : ""));
        return texts.filter(Boolean).join(", ");
      }),
    );

  async click(index, page = this.page) {
    await (await page.$$("thumb-up >>> button"))[index].click();
  }
}
