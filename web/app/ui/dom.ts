/** Making and finding elements. Strings only ever become text nodes, never markup. */

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** An element of index.html. */
export function byId(id: string): HTMLElement;
export function byId<T extends HTMLElement>(id: string, type: new () => T): T;
export function byId(id: string, type: new () => HTMLElement = HTMLElement): HTMLElement {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`index.html has no ${type.name} #${id}`);
  return found;
}

/** Leaves equal text alone, so that a selection in it survives and screen readers stay quiet. */
export function setText(target: Element, text: string): void {
  if (target.textContent !== text) target.textContent = text;
}

/** Puts exactly these children in this order. Those in place stay, and keep focus and selection. */
export function arrange(parent: Element, children: Element[]): void {
  const focused = document.activeElement;
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  children.forEach((child, index) => {
    const occupant = parent.children[index] ?? null;
    if (occupant !== child) parent.insertBefore(child, occupant);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

export function button(label: string, onClick: () => void): HTMLButtonElement {
  const made = element("button", "", label);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

/** The button that the pointer was last moved onto. */
let aimedAt: Element | null = null;
for (const type of ["pointermove", "pointerdown"] as const) {
  addEventListener(type, ({ target, pointerType }) => {
    // A finger or a pen comes down without having moved there.
    if (type === "pointerdown" && pointerType === "mouse") return;
    aimedAt = target instanceof Element ? target.closest("button") : null;
  });
}

/**
 * For what must not happen by accident: not on the second click of a double one, and not on a button
 * that has slid under a resting pointer.
 */
export function onAction(target: HTMLElement, act: () => void): void {
  target.addEventListener("click", ({ detail }) => {
    const isMeant = detail === 0 || (detail === 1 && aimedAt === target);
    if (isMeant && target.ariaDisabled !== "true") act();
  });
}

/** Gives a `<select>` these options after its first. The chosen one stays, even if it is not among them. */
export function setChoices(select: HTMLSelectElement, values: string[]): void {
  const [first, ...old] = select.options;
  const wanted = [...new Set([...values, select.value])].filter(Boolean);
  const chosen = select.value;
  const option = (value: string) => old.find((it) => it.value === value) ?? new Option(value);
  arrange(select, [...(first ? [first] : []), ...wanted.map(option)]);
  if (select.value !== chosen) select.value = chosen;
}

export type Tone = "good" | "warning" | "bad" | "plain";

/** A plain answer, and the figures behind it. */
export interface Verdict {
  tone: Tone;
  headline: string;
  detail: string;
}

/** A longer headline is a key, and gets smaller type. */
const HEADLINE_CHARACTERS = 32;

export function showVerdict(id: string, { tone, headline, detail }: Verdict): void {
  byId(id).dataset.tone = tone;
  setText(byId(`${id}-headline`), headline);
  byId(`${id}-headline`).classList.toggle("lengthy", headline.length > HEADLINE_CHARACTERS);
  setText(byId(`${id}-detail`), detail);
}

/** Empties a page's verdicts and lists of facts. */
export function clearFigures(page: string): void {
  for (const it of byId(page).querySelectorAll(".headline, .detail, .facts")) it.replaceChildren();
}

/** Fills a `<dl>`. */
export function showFacts(id: string, facts: [name: string, value: string, tone?: Tone][]): void {
  const list = byId(id);
  for (const spare of [...list.children].slice(facts.length)) spare.remove();
  facts.forEach(([name, value, tone = "plain"], index) => {
    const pair =
      list.children[index] ??
      list.appendChild(element("div", "", element("dt", ""), element("dd", "")));
    setText(pair.firstElementChild as HTMLElement, name);
    const figure = pair.lastElementChild as HTMLElement;
    setText(figure, value);
    figure.dataset.tone = tone;
  });
}
