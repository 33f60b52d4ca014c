// The final check of a test that moves money.

import { expect } from "@playwright/test";
import type { Chain } from "./chain.ts";
import type { Gangway } from "./gangway.ts";

/**
 * Waits until `gangway orders reconcile` succeeds on a balance that is the chain's present one, and
 * gives a line for each rail: what it received, consumed, refunded and holds.
 */
export async function balancedBooks(demo: Gangway, chain: Chain): Promise<string[]> {
  let takings: Record<string, string>[] = [];
  await expect(async () => {
    const books = JSON.parse(await demo.run("orders", "reconcile", "--json"));
    expect(books.balance.onChain).toBe((await chain.account("join"))?.balance);
    takings = books.takings;
  }).toPass({ timeout: 60_000 });
  const lines = takings.map(({ rail, received, consumed, refunded, held }) => {
    const parts = [consumed, refunded, held].map((amount) => Number.parseFloat(amount ?? ""));
    return `${rail}: ${received} = ${parts.join(" + ")}`;
  });
  return lines.sort();
}
