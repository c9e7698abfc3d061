/** The `<thumb-up>` element. `docs/guides/button.md` describes it. */

import type { Name } from "./feeds";
import { Refusal, refusalOf } from "./host";
import { icon } from "./icons";
import { idsOf } from "./ids";
import { COMPACT_FROM, STATUS_MS } from "./limits";
import type { ChangeDetail, ErrorDetail, ThumbUpElement } from "./public";
import { STYLE } from "./style";
import type { Target, View } from "./target";
import { join, leave, updateStreams, watchPage } from "./targets";
import { resolve, type Token, userOf } from "./user";

type Detail<T> = Omit<T, "type" | "id">;

const POP = { scale: [1, 1.35, 1] };
const SHAKE = { translate: ["0", "-4px", "4px", "-4px", "0"] };

/** A server that renders pages can import this too, and gets no element. */
const page = globalThis.document as Document | undefined;
const Base = (page ? HTMLElement : Object) as typeof HTMLElement;
/** The host is where this script came from, unless a bundler has put it in another. */
const script = page?.currentScript as HTMLScriptElement | null | undefined;
const ownHost = /^(.*)\/thumbup\.js(\?|$)/.exec(script?.src ?? "")?.[1];
let sheet: CSSStyleSheet;

class ThumbUp extends Base implements ThumbUpElement {
  static observedAttributes = ["host", "type", "for", "token", "live"];

  readonly #row = part("div", "row");
  readonly #status = part("span", "status");
  #buttons = new Map<string, HTMLElement>();
  #target: Target | undefined;
  #token: Token;
  #statusTimer = 0;
  #joins = 0;

  readonly #view: View = {
    token: async (target) => {
      const token = await resolve(this.#token);
      if (userOf(token) === target.user) return token;
      this.#join();
      throw new Refusal(401, "the user has changed");
    },
    isLive: () => this.hasAttribute("live"),
    draw: (isSaved) => {
      if (isSaved) this.#say("");
      this.#draw();
    },
    changed: (name, kind, on, tally) => this.#emit("change", name, { kind, on, ...tally }),
    failed: (name, { status, message }, wasClick) => {
      console.warn(`thumb-up: ${message}`);
      if (wasClick) {
        this.#say(this.getAttribute("error-text") ?? "Not saved");
        move(this.#row, SHAKE);
      }
      this.#emit("error", name, { status, message });
    },
  };

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(this.#row, this.#status);
    this.#status.setAttribute("role", "status");
  }

  get token(): Token {
    return this.#token;
  }

  set token(token: Token) {
    this.#token = token;
    this.#join();
  }

  connectedCallback(): void {
    // A page can set the property before this script has come.
    if (Object.hasOwn(this, "token")) {
      this.#token = this.token;
      delete (this as { token?: Token }).token;
    }
    this.#join();
  }

  disconnectedCallback(): void {
    leave(this.#target, this.#view);
  }

  attributeChangedCallback(name: string, _: string | null, value: string | null): void {
    if (name === "token") this.#token = value;
    if (name === "live") updateStreams();
    this.#join();
  }

  /** Finds the state for its attributes and its user. Of several calls at once, the last one counts. */
  async #join(): Promise<void> {
    const turn = ++this.#joins;
    await null;
    const isCurrent = (): boolean => turn === this.#joins && this.isConnected;
    try {
      const user = isCurrent() ? userOf(await resolve(this.#token)) : "";
      if (!isCurrent()) return;
      this.#target = join(this.#name(), user, this.#view, this.#target);
      this.#draw();
    } catch (error) {
      this.#view.failed(this.#name(), refusalOf(error), false);
    }
  }

  #name(): Name {
    return {
      host: (this.getAttribute("host") ?? ownHost ?? "").replace(/\/+$/, ""),
      type: this.getAttribute("type") ?? "page",
      ...idsOf(this.getAttribute("for")),
    };
  }

  #draw(): void {
    const target = this.#target as Target;
    const kinds = target.outline?.kinds ?? [];
    // A button is kept for as long as it can be, and so keeps the focus.
    if (JSON.stringify(kinds) !== JSON.stringify([...this.#buttons.keys()])) {
      this.#buttons = new Map(kinds.map((kind) => [kind, this.#button(kind)]));
      this.#row.replaceChildren(...this.#buttons.values());
    }
    for (const [kind, button] of this.#buttons) {
      const isOn = target.has(kind);
      const count = this.#format(target.count(kind));
      button.setAttribute("aria-pressed", `${isOn}`);
      button.setAttribute("aria-disabled", `${target.isLocked}`);
      button.setAttribute("aria-label", `${this.getAttribute(`label-${kind}`) ?? kind} ${count}`);
      button.part.toggle("pressed", isOn);
      button.lastElementChild?.replaceChildren(count);
    }
  }

  #button(kind: string): HTMLElement {
    const button = part("button", "button");
    const symbol = part("span", "icon");
    symbol.append(icon(kind));
    // A text font may have its own emoji, without colour.
    symbol.classList.toggle("emoji", /^\p{Extended_Pictographic}/u.test(kind));
    button.append(symbol, part("span", "count"));
    button.addEventListener("click", (event) => {
      // The element may be in a link, or in a card that a script makes one.
      event.preventDefault();
      event.stopPropagation();
      // A single-page app may have gone to another path and kept the element.
      if (this.#target?.name.id !== this.#name().id) {
        this.#join();
        return this.#view.failed(this.#name(), new Refusal(409, "the page has changed"), true);
      }
      if (this.#target.isLocked) return;
      this.#target.toggle(kind, this.#view);
      if (this.#target.has(kind)) move(symbol, POP);
    });
    return button;
  }

  #format(count: number): string {
    const options = { notation: count < COMPACT_FROM ? "standard" : "compact" } as const;
    const language = (this.closest("[lang]") ?? document.documentElement).getAttribute("lang");
    try {
      return count.toLocaleString(language || undefined, options);
    } catch {
      // The page's `lang` is malformed.
      return count.toLocaleString(undefined, options);
    }
  }

  #say(text: string): void {
    this.#status.replaceChildren(text);
    clearTimeout(this.#statusTimer);
    this.#statusTimer = setTimeout(() => this.#status.replaceChildren(), STATUS_MS);
  }

  #emit(event: string, { type, id }: Name, more: Detail<ChangeDetail> | Detail<ErrorDetail>): void {
    this.dispatchEvent(
      new CustomEvent(`thumbup-${event}`, {
        detail: { type, id, ...more },
        bubbles: true,
        composed: true,
      }),
    );
  }
}

function part(tag: string, name: string): HTMLElement {
  const element = document.createElement(tag);
  element.part.add(name);
  return element;
}

function move(element: Element, frames: PropertyIndexedKeyframes): void {
  if (!matchMedia("(prefers-reduced-motion)").matches) element.animate(frames, 300);
}

if (page && !customElements.get("thumb-up")) {
  sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  customElements.define("thumb-up", ThumbUp);
  watchPage();
}
