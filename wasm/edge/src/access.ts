/**
 * The types that need credentials to read, as far as this isolate has heard.
 *
 * A refusal drops only the copy that was being refreshed. The type's other copies would still stand
 * in for slow or failing hosts, so none is used until the hosts let an anonymous reader in again.
 * An isolate that has not heard can still serve such a copy, at most 5 minutes old.
 */

const MAX_TYPES = 10_000;

export class Access {
  readonly #restricted = new Set<string>();

  isRestricted(type: string): boolean {
    return this.#restricted.has(type);
  }

  restrict(type: string): void {
    if (this.#restricted.size < MAX_TYPES) this.#restricted.add(type);
  }

  /** Learns from the hosts' reply to an anonymous read, and returns it. */
  note<Reply extends { status: number }>(type: string, reply: Reply): Reply {
    if (reply.status === 401 || reply.status === 403) this.restrict(type);
    else if (reply.status === 200) this.#restricted.delete(type);
    return reply;
  }
}
