/** A key of any length in a small place. */

import { element } from "./dom";

/** Keys can differ anywhere, so up to this length they are shown whole. */
const WHOLE_CHARACTERS = 256;
/** So much of a longer key's end is always shown, since that is where keys differ most often. */
const TAIL_CHARACTERS = 14;

export function shortened(label: string): string {
  const letters = [...label];
  if (letters.length <= WHOLE_CHARACTERS) return label;
  return `${letters.slice(0, TAIL_CHARACTERS - 1).join("")}…${letters.slice(-TAIL_CHARACTERS).join("")}`;
}

/** A long key opens to its whole length. */
export function keyCell(label: string): HTMLTableCellElement {
  const letters = [...label];
  if (letters.length <= WHOLE_CHARACTERS) {
    return element("td", "name", element("div", "", element("code", "key", label)));
  }
  const [head, tail] = [letters.slice(0, -TAIL_CHARACTERS), letters.slice(-TAIL_CHARACTERS)];
  const key = element("code", "key split", element("span", "", head.join("")), tail.join(""));
  key.title = label;
  // A finger has no tooltip, and a tooltip cannot be copied.
  const whole = element("details", "long", element("summary", "", key), element("code", ""));
  whole.addEventListener("toggle", () =>
    whole.lastChild?.replaceWith(element("code", "", whole.open ? label : "")),
  );
  return element("td", "name", whole);
}
