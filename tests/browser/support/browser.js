/** The system's Chromium, driven by Playwright. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const WAIT_MS = 20_000;

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((dir) => join(dir, "chromium"))
  .find(existsSync);
assert.ok(executablePath, "chromium is not on PATH; `cargo xtask test` installs it");

const browser = await chromium.launch({
  executablePath,
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
  ],
});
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
