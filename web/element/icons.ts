/** What stands for a kind on its button. Built by DOM calls, which any Content-Security-Policy allows. */

const SVG = "http://www.w3.org/2000/svg";
const HEART =
  "M12 20.5C7 16.9 3 13.3 3 9a4.8 4.8 0 0 1 9-2.3A4.8 4.8 0 0 1 21 9c0 4.3-4 7.9-9 11.5z";
const UP = "M12 3.5 20 13h-4.7v7.5H8.7V13H4z";
const DOWN = "M12 20.5 20 11h-4.7V3.5H8.7V11H4z";

/** An emoji, or any other kind without an icon, stands for itself. */
export function icon(kind: string): SVGElement | string {
  const outline = /^(like|love|heart)$/.test(kind)
    ? HEART
    : /^up(vote)?$/.test(kind)
      ? UP
      : /^down(vote)?$/.test(kind) && DOWN;
  if (!outline) return kind;
  const svg = document.createElementNS(SVG, "svg");
  const path = document.createElementNS(SVG, "path");
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", outline);
  svg.append(path);
  return svg;
}
