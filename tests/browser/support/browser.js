/** Tests with a page, and what they look for in it. */

import assert from "node:assert/strict";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { LAUNCHES } from "./playwright.js";

const WAIT_MS = 20_000;
const BROWSERS = process.env.TEST_BROWSERS?.split(",") ?? Object.keys(LAUNCHES);
const DOWNLOADS = await mkdtemp(join(tmpdir(), "thumbup-downloads-"));

const browsers = new Map();
after(async () => {
  await Promise.all([...browsers.values()].map((it) => it.close()));
  await rm(DOWNLOADS, { recursive: true, force: true });
});

/** What the browsers log when a request fails, though the page has dealt with it. */
export const HOST_AWAY = { expectedErrors: /net::ERR_|NetworkError/ };

/**
 * A test with a fresh page, in each browser. An uncaught exception, a breach of the
 * Content-Security-Policy or any other console error fails it, unless the message matches
 * `expectedErrors`. Other options go to Playwright's `newPage`.
 */
export function pageTest(name, options, body) {
  for (const browser of BROWSERS) {
    const launch = LAUNCHES[browser];
    test(`${name}, in ${browser}`, { timeout: 180_000 }, async (t) => {
      if (!browsers.has(browser)) browsers.set(browser, await launch({ downloadsPath: DOWNLOADS }));
      await withPage(browsers.get(browser), options, t, body);
    });
  }
}

async function withPage(browser, { expectedErrors, ...options }, t, body) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, ...options });
  page.setDefaultTimeout(WAIT_MS);
  const errors = [];
  const note = (text) => expectedErrors?.test(text) || errors.push(text);
  page.on("pageerror", (error) => note(`${error.message}\n${error.stack}`));
  page.on("console", (message) => message.type() === "error" && note(message.text()));
  try {
    await body(page, t);
    assert.deepEqual(errors, [], "the page logged errors");
  } finally {
    for (const error of errors) t.diagnostic(error);
    await page.close();
  }
}

export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/** The file that a button saves. Playwright has no event for that in Firefox, so this looks for it. */
export async function exported(page, button) {
  const old = await readdir(DOWNLOADS);
  await press(page, button);
  for (const deadline = Date.now() + WAIT_MS; Date.now() < deadline; await sleep(100)) {
    const [name, ...more] = (await readdir(DOWNLOADS)).filter((it) => !old.includes(it));
    const isWhole = name !== undefined && more.length === 0 && !/\.(part|crdownload)$/.test(name);
    const content = isWhole && (await readFile(join(DOWNLOADS, name)).catch(() => ""));
    if (content.length > 0) return content;
  }
  assert.fail(`${button} saved nothing`);
}

/** Waits until the page has fetched this route twice, and so has drawn one fresh answer. */
export async function refreshed(page, route) {
  for (const _ of [1, 2]) await page.waitForResponse(`**/dashboard/${route}*`);
}

/** Waits until the top bar shows this state of the connection. */
export function status(page, text) {
  return page.getByRole("status").getByText(text, { exact: true }).waitFor();
}

/** The row of the Top-K for exactly this key. */
export function row(page, key) {
  return page.getByRole("row").filter({ has: page.getByText(key, { exact: true }) });
}

/** Waits until the key's row says this under "In L1". */
export function inL1(page, key, text) {
  return row(page, key).locator(".cached").getByText(text).waitFor();
}

/** Waits until a verdict has this headline. */
export function verdict(page, id, headline, options) {
  return page.locator(`#${id}-headline`).getByText(headline, { exact: true }).waitFor(options);
}

/** The value under a name in a list of facts. */
export function fact(page, name) {
  const term = page.getByRole("term").getByText(name, { exact: true });
  return page.locator("dl > div").filter({ has: term }).getByRole("definition");
}

/** No serious finding by axe, and no sideways scrolling. */
export async function assertUsable(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run());
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  const findings = serious.flatMap(({ nodes }) => nodes.map((n) => n.html + n.failureSummary));
  assert.deepEqual(findings, []);
  assert.equal(
    await page.evaluate(
      () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
    ),
    0,
  );
}
