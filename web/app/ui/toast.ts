import { byId } from "./dom";

const SHOWN_MS = 6000;
let timer: number | undefined;

/** Says for a moment how an action went. */
export function toast(text: string): void {
  const target = byId("toast");
  target.textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => target.replaceChildren(), SHOWN_MS);
}
