/** A field for a key. Text with a `%` can mean two keys: it finds the one in use, and offers the other. */

import { byId, setText } from "../ui/dom";
import { label, readings } from "./keys";

export class KeyField {
  /** Its `data-key` is the key that is meant, once that is settled. */
  readonly #input: HTMLInputElement;
  readonly #offer: HTMLElement;
  readonly #onChange: () => void;
  #shown: string | undefined;
  #other: string | undefined;
  #version = 0;

  /** `id` is that of an input in index.html, which has a button `<id>-other`. */
  constructor(id: string, onChange: () => void) {
    this.#input = byId(id, HTMLInputElement);
    this.#offer = byId(`${id}-other`);
    this.#onChange = onChange;
    this.#input.addEventListener("input", () => this.#change(""));
    this.#offer.addEventListener("click", () => this.#change(this.#other ?? "", this.#shown));
  }

  get text(): string {
    return this.#input.value.trim();
  }

  /** Changes with the question, so that a late answer can be told from a current one. */
  get version(): number {
    return this.#version;
  }

  /** Asks for exactly this key, or for none. */
  set(key: string): void {
    this.#input.value = label(key);
    this.#change(key);
  }

  /** It stays with the first key that `isInUse`, so that no button comes to act on the other. */
  async read<T>(
    request: (key: string) => Promise<T>,
    isInUse: (answer: T) => boolean,
  ): Promise<T | undefined> {
    if (!this.text) return undefined;
    if (this.#input.dataset.key) return request(this.#input.dataset.key);
    const [version, keys] = [this.#version, readings(this.text)];
    const answers = await Promise.all(keys.map(request));
    const inUse = answers.findIndex(isInUse);
    const index = Math.max(inUse, 0);
    if (version === this.#version && !this.#input.dataset.key) {
      this.#input.dataset.key = keys[inUse] ?? "";
      this.#show(keys[index], keys[1 - index]);
    }
    return answers[index];
  }

  #change(key: string, other?: string): void {
    this.#version += 1;
    this.#input.dataset.key = key;
    this.#show(key, other);
    this.#onChange();
  }

  #show(key: string | undefined, other: string | undefined): void {
    [this.#shown, this.#other] = [key, other];
    this.#offer.hidden = !other;
    setText(this.#offer, other ? `Show ${label(other)} instead` : "");
  }
}
