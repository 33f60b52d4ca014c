// What the tests of the sign-in pages share.

import { createHmac } from "node:crypto";
import { base32nopad } from "@scure/base";
import type { Inbox } from "./inbox.ts";
import type { Newcomer } from "./newcomer.ts";

/** The settings of a site that has only accounts, and takes registrations. */
export function withMail(inbox: Inbox): Record<string, string> {
  return {
    APPS: "accounts",
    ACCOUNTS_REGISTRATION: "true",
    SMTP_URL: inbox.url,
    MAIL_FROM: "site@example.org",
  };
}

export async function fill({ page }: Newcomer, fields: Record<string, string>): Promise<void> {
  for (const [label, text] of Object.entries(fields)) {
    await page.getByLabel(new RegExp(`^${label}`)).fill(text);
  }
}

/** What an authenticator app shows now, by RFC 6238. */
export function codeFor(secret: string): string {
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000)));
  const key = base32nopad.decode(secret.replaceAll(" ", ""));
  const digest = createHmac("sha1", key).update(step).digest();
  const number = digest.readUInt32BE(digest.readUInt8(19) & 0xf) & 0x7fffffff;
  return String(number % 1e6).padStart(6, "0");
}

export async function plugInAuthenticator({ page }: Newcomer): Promise<void> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      protocol: "ctap2",
      transport: "internal",
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
}
