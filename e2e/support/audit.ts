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
  await expect.soft(page.getByRole("main"), step).not.toContainText(/\{\w+\}|undefined|NaN/);
  await page.screenshot({ path: test.info().outputPath(`${step}.png`), fullPage: true });
}

export const SCREENS = [
  ["light", 1200],
  ["dark", 360],
  ["dark", 1200],
  ["light", 360],
] as const;
