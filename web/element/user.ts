/** The signed-in user, as the page gives them. */

import { TIMEOUT_MS } from "./limits";
import type { ThumbUpElement } from "./public";

export type Token = ThumbUpElement["token"];

export async function resolve(token: Token): Promise<string> {
  if (typeof token !== "function") return token ?? "";
  const answer = token();
  const late = new Promise<never>((_, reject) => setTimeout(reject, TIMEOUT_MS, "no token"));
  return (await Promise.race([answer, late])) ?? "";
}

/** Stays the same when a token is renewed. It only sorts state here; the host checks the token. */
export function userOf(token: string): string {
  try {
    const claims = (token.split(".")[1] as string).replace(/-/g, "+").replace(/_/g, "/");
    return `${JSON.parse(atob(claims)).sub ?? token}`;
  } catch {
    return token;
  }
}
