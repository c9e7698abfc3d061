/** The viewer's place, kept through a reload: the controls with `data-keep`, and the scroll position. */

import { byId } from "./dom";
import { load, store } from "./storage";

const NAME = "thumbup.place";

type Control = HTMLInputElement | HTMLSelectElement;

interface Place {
  /** `key` is a key field's `data-key`. */
  controls: Record<string, { value: string; key?: string }>;
  /** Not `scrollY`, which counts a notice above the board that a reload takes away. */
  boardTop: number;
}

const controls = () => [...document.querySelectorAll<Control>("[data-keep]")];
const boardTop = () => byId("board").getBoundingClientRect().top;
/** Where the board is yet to be scrolled to. */
let dueTop: number | undefined;

export function savePlace(): void {
  const values = controls().map(({ id, value, dataset }) => [id, { value, key: dataset.key }]);
  const place: Place = { controls: Object.fromEntries(values), boardTop: dueTop ?? boardTop() };
  store("sessionStorage", NAME, JSON.stringify(place));
}

export function forgetPlace(): void {
  dueTop = undefined;
  store("sessionStorage", NAME, null);
}

export function restorePlace(): void {
  const place: Place | null = JSON.parse(load("sessionStorage", NAME) ?? "null");
  dueTop = place?.boardTop;
  for (const control of controls()) {
    const { value, key } = place?.controls[control.id] ?? {};
    if (!value) continue;
    control.value = value;
    // The types are not known before the host has answered.
    if (control instanceof HTMLSelectElement && control.value !== value) {
      control.add(new Option(value, value, false, true));
    }
    control.dispatchEvent(new Event("input"));
    if (key) control.dataset.key = key;
  }
}

/** For when the data is drawn. Until then the page is too short. */
export function restoreScroll(): void {
  if (dueTop !== undefined) scrollBy(0, boardTop() - dueTop);
  dueTop = undefined;
}
