// What it takes to show that no secret has left a browser.

import { cryptoUtils, PrivateKey } from "@beblurt/dblurt";
import type { Page } from "@playwright/test";

export const ROLES = ["owner", "active", "posting", "memo"] as const;

/** Everything that a page sends: addresses, headers, bodies and socket frames. */
export function recordOutgoing(page: Page): string[] {
  const sent: string[] = [];
  page.on("request", (request) => {
    sent.push(request.url(), JSON.stringify(request.headers()), request.postData() ?? "");
  });
  page.on("websocket", (socket) => {
    sent.push(socket.url());
    socket.on("framesent", ({ payload }) => sent.push(payload.toString()));
  });
  return sent;
}

/** The master password, and each private key as a WIF, in hex and in base64. */
export function secretForms(name: string, password: string): string[] {
  const keys = ROLES.flatMap((role) => {
    const secret = cryptoUtils.sha256(name + role + password);
    const wif = `${PrivateKey.fromLogin(name, password, role)}`;
    return [wif, secret.toString("hex"), secret.toString("base64")];
  });
  return [password.slice(1), ...keys];
}
