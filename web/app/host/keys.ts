/**
 * The host's keys, in which users and ids are percent-encoded: `<type>:<id>`, `thumb:<user>:<post>`
 * and `thumb:<user>:<type>:<id>`.
 */

const PARTS = /^(?:thumb:([^:]*):)?([a-z0-9_-]+:)?(.*)$/is;
const PICTURE = String.raw`\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?`;
const EMOJI = String.raw`${PICTURE}(?:\u200D${PICTURE})*`;
/** All but a single space between words can be missed, and a % would pass for an escape. */
const UNCLEAR = String.raw`^ | $| (?= )|(?! )[%\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]`;
const EMOJI_OR_UNCLEAR = new RegExp(`(${EMOJI})|${UNCLEAR}`, "gu");

/** Decoded for reading, but for what could hide a difference. {@link readings} undoes it. */
export function label(key: string): string {
  const [, user, type = "", id = ""] = PARTS.exec(key) ?? [];
  const whose = user === undefined ? "" : `thumb:${readable(user).replaceAll(":", "%3A")}:`;
  return whose + type + readable(id);
}

/**
 * The keys that typed text can mean, with its type in any case. The first takes each `%` as part of
 * the id. A second, if there is one, takes it as the start of an escape.
 */
export function readings(text: string): string[] {
  const [, user, type = "", id = ""] = PARTS.exec(text.replace(/\p{Cs}/gu, "\uFFFD")) ?? [];
  const spell = (encode: (part: string) => string) =>
    (user === undefined ? "" : `thumb:${encode(user)}:`) + type.toLowerCase() + encode(id);
  return [...new Set([spell(encodeURIComponent), spell((it) => encodeURIComponent(decode(it)))])];
}

/** Every way to write a key: as the API does, as the page does, and as its app does. */
export function spellings(key: string): string[] {
  return [key, label(key), decode(key)];
}

function readable(escaped: string): string {
  const text = decode(escaped);
  // A letter with a separate accent looks like the single letter, which is another id.
  if (text !== text.normalize()) return escaped;
  return text.replace(EMOJI_OR_UNCLEAR, (found, emoji) => emoji ?? encodeURIComponent(found));
}

function decode(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}
