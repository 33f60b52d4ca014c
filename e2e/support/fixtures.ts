// Gives each browser test a demo of its own, and fails it on any script error or CSP violation.

import {
  type BrowserContext,
  type BrowserContextOptions,
  test as base,
  expect,
} from "@playwright/test";
import { Chain } from "./chain.ts";
import { Gangway } from "./gangway.ts";
import { Inbox } from "./inbox.ts";
import { Newcomer } from "./newcomer.ts";

interface Fixtures {
  demo: Gangway;
  chain: Chain;
  /** A test that uses it has the tag `@smtp`. */
  inbox: Inbox;
  newcomer: Newcomer;
  /** Someone in another browser, which shares no cookie with the first. */
  elsewhere: Newcomer;
  /** Opens one more such browser at each call. */
  arrive: (options?: BrowserContextOptions) => Promise<Newcomer>;
}

export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from here.
  demo: ({}, use, info) => Gangway.lend("demo", use, info),
  baseURL: ({ demo }, use) => use(demo.siteUrl),
  chain: async ({ demo }, use) => use(await Chain.connect(demo.nodeUrl)),
  // biome-ignore lint/correctness/noEmptyPattern: as above.
  inbox: ({}, use) => Inbox.lend(use),
  newcomer: async ({ context }, use) => {
    const faults: string[] = [];
    await use(await visit(context, faults));
    expect(faults).toEqual([]);
  },
  elsewhere: async ({ arrive }, use) => use(await arrive()),
  arrive: async ({ browser, baseURL }, use) => {
    const faults: string[] = [];
    const contexts: BrowserContext[] = [];
    await use(async (options) => {
      const context = await browser.newContext({ baseURL, ...options });
      contexts.push(context);
      return visit(context, faults);
    });
    await Promise.all(contexts.map((context) => context.close()));
    expect(faults).toEqual([]);
  },
});

async function visit(context: BrowserContext, faults: string[]): Promise<Newcomer> {
  context.on("weberror", (error) => faults.push(String(error.error())));
  context.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  return new Newcomer(await context.newPage());
}
