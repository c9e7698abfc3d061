/** The site's `localStorage`, which keeps the guest's token and carries news between tabs. */

export const PREFIX = "thumbup:";

/** For a browser that blocks storage. */
const unsaved = new Map<string, string | undefined>();

export function stored(key: string): string | undefined {
  try {
    return localStorage.getItem(PREFIX + key) ?? unsaved.get(key);
  } catch {
    return unsaved.get(key);
  }
}

/** Without a value, it removes the key. */
export function store(key: string, value?: string): void {
  unsaved.delete(key);
  try {
    if (value) localStorage.setItem(PREFIX + key, value);
    else localStorage.removeItem(PREFIX + key);
  } catch {
    unsaved.set(key, value);
  }
}

/** They get a `storage` event. A `BroadcastChannel` would evict pages from the back/forward cache. */
export function tellOtherTabs(): void {
  store("changed", "1");
  store("changed");
}
