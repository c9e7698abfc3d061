/** The real `thumbup` binary, on a free port, with a database in a temporary folder. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

/** Holds characters that a careless reading of the link would change. */
export const API_KEY = "browser+tests/key=0123456789";

const BINARY = resolve(process.env.CARGO_TARGET_DIR ?? "target", "debug/thumbup");
const START_TIMEOUT_MS = 30_000;

export class Host {
  /** `http://127.0.0.1:PORT` */
  url = "";
  /** The dashboard's address with the key in it. */
  link = "";
  #args;
  #dir;
  #child;

  /** `thumbup serve` on an empty SQLite database, until the test `t` ends. */
  static serve(t) {
    return Host.#launch(t, (dir) => ["serve", "--database", `sqlite://${join(dir, "test.db")}`]);
  }

  /** `thumbup demo` with the key that it generates, until the test `t` ends. */
  static demo(t) {
    return Host.#launch(t, () => ["demo"]);
  }

  static async #launch(t, args) {
    const host = new Host();
    host.#dir = await mkdtemp(join(tmpdir(), "thumbup-browser-"));
    host.#args = args(host.#dir);
    t.after(async () => {
      await host.kill();
      await rm(host.#dir, { recursive: true });
    });
    await host.start();
    return host;
  }

  /** After `kill`, starts again on the same port and database. */
  async start() {
    const isDemo = this.#args[0] === "demo";
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("THUMBUP_"));
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.#child = spawn(BINARY, [...this.#args, "--listen", listen], {
      cwd: this.#dir,
      env: { ...Object.fromEntries(inherited), ...(isDemo ? {} : { THUMBUP_API_KEY: API_KEY }) },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let log = "";
    this.#child.stderr.on("data", (chunk) => {
      log += chunk;
    });

    const wanted = isDemo ? /^Dashboard: (\S+)/ : /^Listening on (\S+)/;
    const address = await new Promise((resolve, reject) => {
      const fail = (why) => reject(new Error(`${BINARY} ${why}\n${log}`));
      createInterface(this.#child.stdout).on("line", (line) => {
        const match = wanted.exec(line);
        if (match) resolve(match[1]);
      });
      this.#child.on("error", (error) => fail(`cannot start: ${error.message}`));
      this.#child.on("close", (status) => fail(`ended with status ${status}`));
      setTimeout(fail, START_TIMEOUT_MS, "printed no address").unref();
    });
    this.url = new URL(address).origin;
    this.link = isDemo ? address : `${this.url}/#key=${API_KEY}`;
  }

  async kill() {
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }

  /** `id` is a string, because ids outgrow JavaScript's numbers. */
  createPost(id, title) {
    return this.#send("PUT", `/v1/posts/${id}`, JSON.stringify({ title, content: "Text." }));
  }

  async readPost(id, times) {
    for (let sent = 0; sent < times; sent += 1) await this.#send("GET", `/v1/posts/${id}`);
  }

  async #send(method, path, body) {
    const headers = { Authorization: `Bearer ${API_KEY}`, "Content-Type": "application/json" };
    const reply = await fetch(this.url + path, { method, headers, body });
    const text = await reply.text();
    assert.ok(reply.ok, `${method} ${path} answered ${reply.status}: ${text}`);
  }
}
