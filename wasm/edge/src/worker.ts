/**
 * A Cloudflare Worker that answers hot anonymous reads of one target, and passes on all else.
 *
 * It caches `GET /v1/posts/{id}`, and `GET /v1/reactions/{type}/{id}` without a query. Cloudflare runs
 * it as many isolates, each with its own memory.
 */

import { Access } from "./access";
import { type Copy, type Env, load, pass } from "./origin";
import { Replies } from "./replies";
import { targetOf } from "./target";
import { Traffic } from "./traffic";

const access = new Access();
let replies: Replies | undefined;
let traffic: Traffic | undefined;

export default {
  async fetch(request, env, context): Promise<Response> {
    const url = new URL(request.url);
    const target = targetOf(url);
    if (!target || request.method !== "GET" || !isAnonymous(request.headers)) {
      return pass(env, request);
    }
    // A reply's CORS headers depend on the page that asks, and anyone can make up a page.
    const page = request.headers.get("Origin");
    if (page !== null && !env.CORS_ORIGINS?.split(/[, ]+/).includes(page))
      return pass(env, request);
    const { type, key, path } = target;
    const passOn = async () => access.note(type, await pass(env, request));
    traffic ??= new Traffic(env, `${url.origin}/advice`, access);
    const heat = traffic.count(key, context);
    if (heat === "barred" || access.isRestricted(type)) return passOn();

    const name = `${url.origin}${path}?page=${encodeURIComponent(page ?? "")}`;
    const reader = {
      isHot: heat === "hot",
      load: async () => access.note(type, await load(env, path, page)),
      onUnseen: () => traffic?.answered(key, context),
    };
    replies ??= new Replies(env);
    const read = await replies.read(name, reader, context);
    // A refusal may have come while this reader waited.
    if (!read || (read.isStale && access.isRestricted(type))) return passOn();
    const reply = answer(request, read.copy, read.status);
    if (read.isStale) reply.headers.set("Cache-Control", "private, no-store");
    return reply;
  },
} satisfies ExportedHandler<Env>;

/** Other sites' and scripts' cookies say nothing to the hosts. */
function isAnonymous(headers: Headers): boolean {
  const hasLogin = /thumbup/i.test(headers.get("Cookie") ?? "");
  return !(hasLogin || headers.has("Authorization") || headers.has("X-User-Id"));
}

function answer(request: Request, copy: Copy, status: string): Response {
  const headers = new Headers(copy.headers);
  headers.append("Cache-Status", `thumbup-edge; ${status}`);
  const known = request.headers.get("If-None-Match")?.split(",") ?? [];
  const strong = (tag: string | null) => tag?.trim().replace(/^W\//, "");
  const isUnchanged = known.some((tag) => strong(tag) === strong(headers.get("ETag")));
  return isUnchanged
    ? new Response(null, { status: 304, headers })
    : new Response(copy.body, { status: copy.status, headers });
}
