/**
 * A page's id, however its address is spelled. These ids are stored, so the rules must never change:
 *
 * - A final `/` or `/index.html` is dropped.
 * - Escapes are decoded, in Unicode's NFC. Those of `%`, `/`, `?`, `#` and control characters stay.
 * - The query counts, sorted by name and without the parameters in `TRACKING`.
 * - A fragment counts only in `for`.
 * - An id of over 255 bytes becomes its first 50 characters, `~` and a hash.
 *
 * Earlier scripts stored counts under the spelling that they met, and a browser cannot merge targets,
 * so those spellings are read too. A reader can take a reaction back from them.
 */

import { MAX_ID_BYTES } from "./limits";

const CANONICAL = "link[rel~=canonical][href]";
const TRACKING = /^(utm|mtm|pk|mc)_|^_(g[al]|hs)|clid$|^(ref|igshid|[gw]braid|srsltid|mkt_tok)$/;

export function isTooLong(id: string): boolean {
  return new TextEncoder().encode(id).length > MAX_ID_BYTES;
}

/** The id for new reactions, and then the other spellings. `given` is the attribute `for`. */
export function idsOf(given: string | null): { id: string; ids: string[] } {
  if (given !== null && given[0] !== "/") return { id: given, ids: [given] };
  const url = given ? new URL(`http://h${given}`) : pageUrl();
  const query = url.searchParams;
  for (const [key] of [...query]) if (TRACKING.test(key)) query.delete(key);
  query.sort();
  // In `for`, a fragment names a part of the page.
  const tail = url.search + (given ? url.hash : "");

  const met = url.pathname.replace(/\/+(index\.html)?$/, "");
  const respell = (spell: (segment: string) => string): string =>
    met
      .split("/")
      .map((segment) => spell(decode(segment, decodeURIComponent).normalize()))
      .join("/");
  const path = respell((segment) => segment.replace(/[%/?#\p{Cc}]/gu, encodeURIComponent));
  const escaped = respell(encodeURIComponent);
  const spellings = [path, encodeURI(path), escaped, decode(escaped), met, decode(met)].flatMap(
    (stem) => ["", "/", "/index.html"].map((end) => stem + end + tail),
  );
  const id = shorten((path || "/") + tail);
  return { id, ids: [id, ...spellings, given ?? id] };
}

function pageUrl(): URL {
  try {
    return new URL((document.querySelector<HTMLLinkElement>(CANONICAL) ?? location).href);
  } catch {
    return new URL(location.href);
  }
}

/** Text with an invalid escape stays as it is. */
function decode(text: string, decoder = decodeURI): string {
  try {
    return decoder(text);
  } catch {
    return text;
  }
}

/** An id that is too long becomes its start and a polynomial hash, whose steps stay within 53 bits. */
function shorten(id: string): string {
  const hash = new TextEncoder()
    .encode(id)
    .reduce((sum, it) => (sum * 257 + it) % (2 ** 44 - 17), 0);
  return isTooLong(id) ? `${[...id].slice(0, 50).join("")}~${hash}` : id;
}
