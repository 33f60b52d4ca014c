// Gives the tests the catalogues, as the server gives one to a page.

import { readFileSync } from "node:fs";
import type { Message, MessageKey } from "../src/messages.ts";

export const TRANSLATIONS = ["de", "es", "fr", "pl"] as const;

export function catalogue(tag: string): Record<MessageKey, Message> {
  const file = tag === "en" ? "messages.json" : `languages/${tag}.json`;
  const url = new URL(`../../crates/join/templates/funnel/${file}`, import.meta.url);
  return JSON.parse(readFileSync(url, "utf8"));
}

export function speak(tag: string, messages = catalogue(tag)): void {
  globalThis.funnelLanguage = { tag, messages };
}
