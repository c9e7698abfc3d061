/** A real Redis that keeps nothing, on a free port. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const CACHE = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
/** One with HOTKEYS, which `cargo xtask test --all` installs. */
export const NEW_REDIS =
  process.env.TEST_NEW_REDIS_SERVER ?? join(CACHE, "thumbup/redis-8.8/bin/redis-server");

export class Redis {
  #program;
  #port;
  #child;

  static async launch(t, program = process.env.TEST_REDIS_SERVER ?? "redis-server") {
    const [redis, probe] = [new Redis(), createServer().listen(0, "127.0.0.1")];
    await once(probe, "listening");
    redis.#program = program;
    redis.#port = probe.address().port;
    await once(probe.close(), "close");
    t.after(() => redis.kill());
    await redis.start();
    return redis;
  }

  get url() {
    return `redis://127.0.0.1:${this.#port}`;
  }

  get flag() {
    return `--redis=${this.url}`;
  }

  /** Sends commands as one would type them, a line each. */
  async send(...lines) {
    await once(
      connect(this.#port, "127.0.0.1")
        .end(`${lines.join("\r\n")}\r\n`)
        .resume(),
      "close",
    );
  }

  async start() {
    const args = ["--bind", "127.0.0.1", "--port", this.#port, "--save", ""];
    this.#child = spawn(this.#program, args);
    await once(this.#child, "spawn");
    for await (const line of createInterface(this.#child.stdout)) {
      if (line.includes("Ready to accept")) return;
    }
    throw new Error("Redis did not start");
  }

  /** Makes it hang, until the returned function is called. */
  freeze() {
    this.#child.kill("SIGSTOP");
    return () => this.#child.kill("SIGCONT");
  }

  async kill() {
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }
}
