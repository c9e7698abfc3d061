/** A real Redis that keeps nothing, on a free port. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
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

  get flag() {
    return `--redis=redis://127.0.0.1:${this.#port}`;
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
