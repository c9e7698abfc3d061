/** The demo's feed. The visitor is one more user of the real API. */

import { type Api, messageOf, type Request } from "../host/api";
import type { Session } from "../host/page";
import type { Counts, Problem } from "../host/types";
import { button, byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";
import { load, store } from "../ui/storage";
import { toast } from "../ui/toast";

/** Posts that the demo's visitors leave alone, so that they are cold until they go viral. */
const POSTS = ["91", "92"];
const TARGETS = [
  { type: "comment", id: "c1-1", about: "One vote each" },
  { type: "photo", id: "fox.jpg", about: "Any emoji" },
];
const VISITOR = "thumbup.visitor";

interface Likes {
  items: { post_id: string; liked?: boolean }[];
}

interface Target {
  counts: Record<string, number>;
  mine?: string[];
}

export class Feed {
  readonly #session: Session;
  readonly #user = load("sessionStorage", VISITOR) ?? String(1e6 + Math.floor(1e9 * Math.random()));
  /** By the path that each one sends to. */
  readonly #buttons = new Map<string, HTMLButtonElement>();
  readonly #badges = new Map<string, HTMLElement>();
  /** Read only after a click, since reading it every second would make the posts hot. */
  #likes: Promise<Likes> | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  async read(api: Api): Promise<void> {
    const user = this.#user;
    const targets = await Promise.all(
      TARGETS.map(async (target) => {
        const path = `v1/reactions/${target.type}/${target.id}`;
        return { ...target, path, ...(await api.json<Target>(path, { user })) };
      }),
    );
    if (this.#buttons.size === 0) {
      store("sessionStorage", VISITOR, this.#user);
      const posts = POSTS.map((id) => api.json<{ id: string; title: string }>(`v1/posts/${id}`));
      const cards = (await Promise.all(posts)).map(({ id, title }) => this.#post(id, title));
      for (const { type, id, about, path, counts } of targets) {
        const kinds = Object.keys(counts).map((kind) => this.#toggle(`${path}/${kind}`, kind));
        cards.push(card(`${type}:${id}`, about, kinds));
      }
      byId("posts").replaceChildren(...cards);
    }
    for (const { path, counts, mine } of targets) {
      for (const [kind, count] of Object.entries(counts)) {
        this.#show(`${path}/${kind}`, mine?.includes(kind), `${kind} ${format.exact(count)}`);
      }
    }
    this.#likes ??= api.json<Likes>("v1/likes", { user, query: { posts: POSTS.join() } });
    const { items } = await this.#likes.catch((error) => {
      this.#likes = undefined;
      throw error;
    });
    for (const { post_id: id, liked } of items) {
      const post = await api.json<Counts | Problem>("dashboard/counts", { query: { key: id } });
      if ("problem" in post) continue;
      const text = `${liked ? "Liked" : "Like"} · ${format.count(post.counts[0]?.[1] ?? 0)}`;
      this.#show(`v1/posts/${id}/like`, liked, text);
      const badge = this.#badges.get(id) ?? element("span", "");
      badge.dataset.state = post.cached ? "Yes" : "No";
      setText(badge, post.cached ? "In L1" : "Cold");
    }
  }

  clear(): void {
    this.#buttons.clear();
    this.#likes = undefined;
    byId("posts").replaceChildren();
  }

  #show(path: string, isOn: boolean | undefined, text: string): void {
    const toggle = this.#buttons.get(path);
    if (!toggle) return;
    toggle.ariaPressed = String(isOn === true);
    setText(toggle, text);
  }

  #toggle(path: string, text: string): HTMLButtonElement {
    const toggle = button(text, () => {
      const method = toggle.ariaPressed === "true" ? "DELETE" : "PUT";
      void this.#send(path, { method, user: this.#user });
    });
    this.#buttons.set(path, toggle);
    return toggle;
  }

  #post(id: string, title: string): HTMLElement {
    const viral = button("Go viral", async () => {
      const sent = await this.#send("dashboard/viral", { method: "POST", query: { post: id } });
      if (sent) toast(`A crowd is on its way to post:${id}.`);
    });
    const badge = element("span", "badge");
    this.#badges.set(id, badge);
    return card(`post:${id}`, title, [this.#toggle(`v1/posts/${id}/like`, "Like"), viral, badge]);
  }

  async #send(path: string, request: Request): Promise<boolean> {
    try {
      await this.#session.api().bytes(path, request);
      if (path.startsWith("v1/posts/")) this.#likes = undefined;
      this.#session.refresh();
      return true;
    } catch (error) {
      toast(messageOf(error));
      return false;
    }
  }
}

function card(key: string, title: string, buttons: HTMLElement[]): HTMLElement {
  const name = element("p", "", element("code", "key", key), " ", title);
  return element("li", "", name, element("div", "post-actions", ...buttons));
}
