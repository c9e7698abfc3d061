/** A real Redis that keeps nothing, on a free port. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";

export class Redis {
  #port;
  #child;

  static async launch(t) {
    const [redis, probe] = [new Redis(), createServer().listen(0, "127.0.0.1")];
    await once(probe, "listening");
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
    this.#child = spawn(process.env.TEST_REDIS_SERVER ?? "redis-server", args);
    await once(this.#child, "spawn");
    for await (const line of createInterface(this.#child.stdout)) {
      if (line.includes("Ready to accept")) return;
    }
    throw new Error("Redis did not start");
  }

  async kill() {
    if (this.#child.kill("SIGKILL")) await once(this.#child, "exit");
  }
}
