// Checks a page with axe, and photographs it into the test's folder under `target/playwright`.

import { expect, type Page, test } from "@playwright/test";
import axe from "axe-core";

export async function audit(page: Page, step: string): Promise<void> {
  await page.evaluate(axe.source);
  const faults = await page.evaluate<string[]>(`axe.run().then(({ violations }) =>
    violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => id + " at " + target)))`);
  expect.soft(faults, step).toEqual([]);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  expect.soft(width, `${step} scrolls sideways`).toBe(page.viewportSize()?.width);
  // Braces after a slash belong to a route's path. A random key may hold the letters NaN.
  const unfilled = /(?<!\/)\{\w+\}|undefined|\bNaN\b/;
  await expect.soft(page.getByRole("main"), step).not.toContainText(unfilled);
  await page.screenshot({ path: test.info().outputPath(`${step}.png`), fullPage: true });
}

export const SCREENS = [
  ["light", 1200],
  ["dark", 360],
  ["dark", 1200],
  ["light", 360],
] as const;

/** Audits the page as it stands in each scheme and at each width, in place of a run for each. */
export async function auditAround(page: Page, step: string): Promise<void> {
  for (const [colorScheme, width] of SCREENS.slice(0, 2).reverse()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 740 });
    await audit(page, `${step}-${colorScheme}-${width}`);
  }
}
