/** Light or dark: the system's choice until the viewer makes one. */

import { byId, element } from "./dom";
import { load, store } from "./storage";

export type Rgb = readonly [number, number, number];

const NAME = "thumbup.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** Applies the saved choice and wires the switch. `repaint` is for canvases, which CSS misses. */
export function watchTheme(repaint: () => void): void {
  root.dataset.theme = load("localStorage", NAME) ?? "";
  systemDark.addEventListener("change", repaint);
  byId("theme").addEventListener("click", () => {
    const system = systemDark.matches ? "dark" : "light";
    const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "" : next;
    store("localStorage", NAME, root.dataset.theme || null);
    repaint();
  });
}

/** The present value of a colour in theme.css. */
export function colour(variable: string): Rgb {
  // `light-dark()` is resolved only where it is used, not in the variable itself.
  const probe = document.body.appendChild(element("i", ""));
  probe.style.color = `var(${variable})`;
  const [red = 0, green = 0, blue = 0] =
    getComputedStyle(probe).color.match(/\d+/g)?.map(Number) ?? [];
  probe.remove();
  return [red, green, blue];
}

export function cssColour(variable: string): string {
  return `rgb(${colour(variable).join(" ")})`;
}
