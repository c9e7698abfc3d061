import { once } from "node:events";
import { createServer } from "node:http";

/** An HTTP server on loopback, until the test `t` ends. Returns its port. */
export async function listen(t, answer) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}
