// Forms as people really use them: with double clicks, reloads, stale tabs and a strict proxy.

import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, type Page } from "@playwright/test";
import { codeFor, fill, plugInAuthenticator, withMail } from "../support/accounts.ts";
import { auditAround } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";
import { linkIn } from "../support/inbox.ts";
import type { Newcomer } from "../support/newcomer.ts";

const PASSWORD = "the first long password";

/** A reverse proxy that adds `Referrer-Policy: no-referrer`, and answers forms 300 ms late. */
async function strictProxy(target: string) {
  const forms: string[] = [];
  const server = createServer((incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    const { port } = new URL(target);
    if (method === "POST") forms.push(`${path} ${headers.origin}`);
    const upstream = request({ host: "127.0.0.1", port, method, path, headers }, async (reply) => {
      if (method === "POST") await sleep(300);
      const added = { "referrer-policy": "no-referrer" };
      reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, { ...reply.headers, ...added }));
    });
    upstream.on("error", () => outgoing.destroy());
    incoming.pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { origin: `http://localhost:${(server.address() as AddressInfo).port}`, forms };
}

/** Two clicks 150 ms apart. The page makes them, since Playwright would wait after the first. */
async function doubleClick(page: Page, name: string): Promise<void> {
  await page.getByRole("button", { name, exact: true }).evaluate((button: HTMLElement) => {
    button.click();
    setTimeout(() => button.click(), 150);
  });
}

async function addPasskey(person: Newcomer): Promise<void> {
  await plugInAuthenticator(person);
  await person.press("Add a passkey");
  await person.sees("Your passkey is ready");
}

test("behind a strict and slow proxy, forms act once and stale ones keep their text", async ({
  newcomer: bo,
  elsewhere,
  demo,
}) => {
  const { origin, forms } = await strictProxy(demo.siteUrl);
  await demo.serveInstead({ APPS: "accounts", PUBLIC_ORIGIN: origin, TRUST_PROXY_HEADERS: "true" });
  const { page } = bo;
  const link = await demo.run("user", "create", "bo@example.org", "--role", "admin");
  await elsewhere.page.goto(link);
  await page.goto(link);
  await doubleClick(page, "Continue");
  await expect(bo.heading).toHaveText("Overview");
  expect(forms).toEqual(["/sign-in/link null", "/sign-in/link null"]);
  await elsewhere.press("Continue");
  await elsewhere.sees("has been used");

  await page.goto(`${origin}/admin/ip-blocks`);
  await fill(bo, { Address: "203.0.113.7", Reason: "Spam" });
  await doubleClick(page, "Block");
  await bo.sees("203.0.113.7/32 is blocked.");

  await fill(bo, { Address: "203.0.113.8", Reason: 'More "spam"' });
  await page.context().clearCookies();
  await bo.press("Block");
  await expect(page).toHaveURL(/sign-in\?next=%2Fadmin%2Fip-blocks/);
  await page.goto(await demo.run("user", "link", "bo@example.org"));
  await bo.press("Continue");
  await page.getByRole("link", { name: "IP blocks" }).click();
  await bo.sees("Nothing was done");
  await expect(page.getByLabel("Reason")).toHaveValue('More "spam"');
  await auditAround(page, "restored");
  await bo.press("Block");
  await bo.sees("203.0.113.8/32 is blocked.");

  await page.goto(`${origin}/account`);
  await bo.press("Set up an app");
  await fill(bo, { "The code": codeFor(await page.locator("code.key").innerText()) });
  await doubleClick(page, "Turn it on");
  await expect(bo.heading).toHaveText("Save your recovery codes");
  await bo.follow("I have saved them");
  await bo.press("Make new recovery codes");
  await expect(bo.heading).toHaveText("Save your recovery codes");
  const codes = await page.getByRole("listitem").allInnerTexts();
  await page.reload();
  await expect(page.getByRole("listitem")).toHaveText(codes);
});

test("a new customer keeps their address, their destination and their own passkey", {
  tag: "@smtp",
}, async ({ newcomer: mia, elsewhere: intruder, demo, inbox }) => {
  await demo.serveInstead(withMail(inbox));
  const { page } = mia;
  const signIn = async (person: Newcomer, login: string) => {
    await fill(person, { "E-mail address": login, Password: PASSWORD });
    await person.press("Sign in");
  };
  await page.goto("/sign-in?next=%2Faccount%3Fwanted");
  await mia.follow("Create an account");
  await fill(mia, { "E-mail address": "\u200fmia@bücher.example", Password: PASSWORD });
  await mia.press("Create my account");
  expect((await inbox.receive("Confirm your")).recipients).toEqual(["mia@xn--bcher-kva.example"]);
  await mia.follow("Back to signing in");
  await signIn(mia, "mia@bücher.example");
  await mia.sees("You have not confirmed your address");

  await mia.follow("E-mail me a link");
  await fill(mia, { "E-mail address": "mia@bücher.example" });
  await mia.press("Send me a link");
  await page.goto(linkIn(await inbox.receive("Sign in to")));
  await mia.press("Continue");
  await mia.sees("We have removed the password");
  await auditAround(page, "new-password");
  await fill(mia, { "New password": PASSWORD });
  await mia.press("Save and continue");
  await expect(page).toHaveURL("/account?wanted");
  await addPasskey(mia);

  await intruder.page.goto("/");
  await signIn(intruder, "mia@xn--bcher-kva.example");
  await addPasskey(intruder);

  await page.goto("/forgot-password");
  await fill(mia, { "E-mail address": "mia@bücher.example" });
  await mia.press("Send me a link");
  await page.goto(linkIn(await inbox.receive("Reset your password")));
  await expect(page.getByRole("checkbox", { checked: false })).toHaveCount(2);
  await page.getByRole("checkbox").first().check();
  await auditAround(page, "reset-passkeys");
  await fill(mia, { "New password": "the second long password" });
  await mia.press("Save and sign in");
  await mia.press("Sign out");
  await mia.press("Sign in with a passkey");
  await expect(mia.heading).toHaveText("Your account");

  await intruder.page.reload();
  await intruder.press("Sign in with a passkey");
  await intruder.sees("That passkey was not accepted.");
});
