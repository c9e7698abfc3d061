/** Web storage, for browsers that forbid it too. There a setting lasts until the next reload. */

type Area = "localStorage" | "sessionStorage";

export function load(area: Area, name: string): string | null {
  try {
    return window[area].getItem(name);
  } catch {
    return null;
  }
}

/** `null` removes the entry. */
export function store(area: Area, name: string, value: string | null): void {
  try {
    if (value === null) window[area].removeItem(name);
    else window[area].setItem(name, value);
  } catch {
    // Forbidden or full.
  }
}
