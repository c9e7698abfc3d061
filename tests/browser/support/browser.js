/** Tests with a page, and what they look for in it. */

import assert from "node:assert/strict";
import { after, test } from "node:test";
import axe from "axe-core";
import { browser } from "./chromium.js";

const WAIT_MS = 20_000;

after(() => browser.close());

/**
 * A test with a fresh page. An uncaught exception, a breach of the Content-Security-Policy or any
 * other console error fails it, unless the message matches `expectedErrors`. Other options go to
 * Playwright's `newPage`.
 */
export function pageTest(name, { expectedErrors, ...options }, body) {
  test(name, { timeout: 120_000 }, async (t) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 860 }, ...options });
    page.setDefaultTimeout(WAIT_MS);
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (message) => {
      const text = message.text();
      if (message.type() === "error" && !expectedErrors?.test(text)) errors.push(text);
    });
    try {
      await body(page, t);
      assert.deepEqual(errors, [], "the page logged errors");
    } finally {
      for (const error of errors) t.diagnostic(error);
      await page.close();
    }
  });
}

/** Waits until the top bar shows this state of the connection. */
export function status(page, text) {
  return page.getByRole("status").getByText(text, { exact: true }).waitFor();
}

/** The row of the Top-K for exactly this key. */
export function row(page, key) {
  return page.getByRole("row").filter({ has: page.getByText(key, { exact: true }) });
}

/** Waits until a verdict has this headline. */
export function verdict(page, id, headline) {
  return page.locator(`#${id}-headline`).getByText(headline, { exact: true }).waitFor();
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
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), 0);
}
