/** The reader without an account: how they get a token, and how their reactions pass to a user. */

import { backOff, isTemporary, refusalOf, send } from "./host";
import { store, stored } from "./storage";
import { userOf } from "./user";

/** Each pair of a guest and a user is merged once for a page. */
const merges = new Set<string>();
/** A merge waits for these, or it would leave them behind. */
let guestCalls: Promise<unknown> | undefined;

/** Unless another tab has already replaced it. */
function replaceToken(host: string, old: string | undefined, token?: string): void {
  if (stored(host) === old) store(host, token);
}

/** Without a user's token it calls as the guest. Without a method it reads. */
export async function call<T>(
  host: string,
  path: string,
  user: string,
  method?: string,
): Promise<T> {
  const attempt = async (): Promise<T> => {
    // A provisional token needs no round trip, so the first click leaves at once.
    if (method && !user && !stored(host)) {
      store(host, `guest_new_${crypto.getRandomValues(new Uint32Array(6)).join("")}`);
    }
    const token = user || stored(host);
    const body = await (await send(host, path, token, { method })).json();
    if (body.guest_token) replaceToken(host, token, body.guest_token);
    return body;
  };
  if (user) return attempt();
  const known = stored(host);
  const reply = attempt().catch((error) => {
    if (!known || error.status !== 401) throw error;
    // The host has another database than the one that made this guest.
    replaceToken(host, known);
    return attempt();
  });
  guestCalls = Promise.allSettled([guestCalls, reply]);
  return reply;
}

/** Gives the guest's reactions to the user, and tells whether it has. The guest's token stays until then. */
export async function merge(host: string, user: string): Promise<boolean> {
  await guestCalls;
  const guest = stored(host);
  const pair = guest + userOf(user);
  if (!guest || merges.has(pair)) return false;
  merges.add(pair);
  const init = { method: "POST", body: JSON.stringify({ guest_token: guest }) };
  for (let attempt = 0; ; attempt++) {
    try {
      if ((await send(host, "me/merge", user, init)).status === 204) break;
    } catch (error) {
      if (!isTemporary(refusalOf(error))) return false;
    }
    await backOff(attempt);
  }
  replaceToken(host, guest);
  return true;
}
