/** The demo's feed. The visitor is one more user of the real API. */

import { type Api, messageOf, type Request } from "../host/api";
import type { Session } from "../host/page";
import { button, byId, element, setText } from "../ui/dom";
import * as format from "../ui/format";
import { load, store } from "../ui/storage";
import { toast } from "../ui/toast";

/** Quiet posts, so that a surge stands out. */
const POSTS = ["91", "92", "93", "94"];
const VISITOR = "thumbup.visitor";

interface Likes {
  items: { post_id: string; like_count: number; liked?: boolean }[];
}

export class Feed {
  readonly #session: Session;
  readonly #user = load("sessionStorage", VISITOR) ?? String(1e6 + Math.floor(1e9 * Math.random()));
  readonly #buttons = new Map<string, HTMLButtonElement>();

  constructor(session: Session) {
    this.#session = session;
  }

  async read(api: Api): Promise<void> {
    if (this.#buttons.size === 0) {
      store("sessionStorage", VISITOR, this.#user);
      const posts = POSTS.map((id) => api.json<{ id: string; title: string }>(`v1/posts/${id}`));
      const cards = (await Promise.all(posts)).map(({ id, title }) => this.#card(id, title));
      byId("posts").replaceChildren(...cards);
    }
    const request = { user: this.#user, query: { posts: POSTS.join() } };
    for (const item of (await api.json<Likes>("v1/likes", request)).items) {
      const like = this.#buttons.get(item.post_id);
      if (!like) continue;
      like.ariaPressed = String(item.liked === true);
      setText(like, `${item.liked ? "Liked" : "Like"} · ${format.count(item.like_count)}`);
    }
  }

  #card(id: string, title: string): HTMLElement {
    const like = button("Like", () => {
      const method = like.ariaPressed === "true" ? "DELETE" : "PUT";
      void this.#send(`v1/posts/${id}/like`, { method, user: this.#user });
    });
    const viral = button("Go viral", async () => {
      const sent = await this.#send("dashboard/viral", { method: "POST", query: { post: id } });
      if (sent) toast(`A crowd is on its way to post:${id}.`);
    });
    this.#buttons.set(id, like);
    const name = element("p", "", element("code", "key", `post:${id}`), " ", title);
    return element("li", "", name, element("div", "post-actions", like, viral));
  }

  async #send(path: string, request: Request): Promise<boolean> {
    try {
      await this.#session.api().bytes(path, request);
      this.#session.refresh();
      return true;
    } catch (error) {
      toast(messageOf(error));
      return false;
    }
  }
}
