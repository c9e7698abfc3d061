/** The colours are mixed from the page's own text colour, so they suit a light page and a dark one. */
export const STYLE = `\
:host{display:flex;flex-wrap:wrap;align-items:center;gap:0 var(--thumbup-gap,.5em);min-height:var(--thumbup-height,2.5em);--a:var(--thumbup-accent,#e5386b)}\
:host([hidden]){display:none}\
div{display:flex;flex-wrap:wrap;gap:var(--thumbup-gap,.5em)}\
button{display:flex;align-items:center;gap:.4em;min-height:var(--thumbup-height,2.5em);margin:0;padding:0 .85em;font:inherit;color:inherit;cursor:pointer;touch-action:manipulation;user-select:none;\
border:1px solid color-mix(in srgb,currentColor 24%,transparent);border-radius:var(--thumbup-radius,99em);background:none;transition:background .15s,border-color .15s}\
@media(hover:hover){button:hover{background:color-mix(in srgb,currentColor 7%,transparent)}}\
button:focus-visible{outline:2px solid;outline-offset:-2px}\
button[aria-pressed=true]{border-color:var(--a);background:color-mix(in srgb,var(--a) 14%,transparent)}\
[aria-disabled=true]{opacity:.6;cursor:default}\
[part=icon]{display:flex;line-height:1}\
[part=count]{min-width:1ch;font-size:.9em;font-weight:500;font-variant-numeric:tabular-nums}\
svg{width:1.25em;height:1.25em;fill:none;stroke:currentColor;stroke-width:1.7;stroke-linejoin:round}\
[aria-pressed=true] svg{fill:var(--a);stroke:var(--a)}\
.emoji{font-family:"Apple Color Emoji","Segoe UI Emoji","Noto Color Emoji",sans-serif}\
[part=status]{font-size:.85em}\
@media(forced-colors:active){[aria-pressed=true]{border:3px solid Highlight}}`;
