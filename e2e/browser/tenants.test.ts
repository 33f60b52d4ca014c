// A second tenant and its failing mail, as the deployment's owner and the tenant's users see them.

import { expect } from "@playwright/test";
import { auditAround } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";
import type { Gangway } from "../support/gangway.ts";

const OWNER = "boss@example.org";

/** Serves Accounts and Market, with the tenant `bakery`, which has one user. */
async function serveBakery(demo: Gangway, smtp: string, user: string): Promise<string> {
  await demo.serveInstead({
    APPS: "accounts,market",
    ALLOWED_HOSTS: "localhost,127.0.0.1,*.localhost",
    SMTP_URL: smtp,
    MAIL_FROM: "site@example.org",
  });
  await demo.run("tenant", "create", "bakery", "--host", "bakery.localhost", "--name", "Bakey");
  await demo.run("user", "create", user, "--role", "admin", "--tenant", "bakery");
  return demo.run("user", "create", OWNER, "--role", "super_admin");
}

const on = (demo: Gangway, host: string) => demo.siteUrl.replace("localhost", host);

test("a tenant wears its own corrected name, and shows no other app", { tag: "@smtp" }, async ({
  demo,
  inbox,
  newcomer: owner,
  elsewhere: al,
}) => {
  await owner.enter(await serveBakery(demo, inbox.url, "al@example.org"));
  expect((await owner.page.goto("/market"))?.status()).not.toBe(404);
  expect((await al.page.goto(`${on(demo, "bakery.localhost")}/market`))?.status()).toBe(404);

  await owner.page.goto("/admin/tenants");
  await owner.follow("Edit bakery");
  await owner.page.getByLabel("Name").fill("The Bakery");
  await owner.page.getByLabel("Host").fill("bread.localhost");
  await auditAround(owner.page, "tenant");
  await owner.press("Save");
  await owner.sees("bread.localhost");

  const site = on(demo, "bread.localhost");
  await al.page.goto(`${site}/market`);
  await expect(al.page).toHaveTitle(/The Bakery/);
  await al.page.goto(`${site}/sign-in/email`);
  await al.page.getByLabel("E-mail address").fill("al@example.org");
  await al.press("Send me a link");
  const mail = await inbox.receive("Sign in to The Bakery");
  expect(mail.headers.from).toBe("The Bakery <site@example.org>");
  expect(mail.text).toMatch(/-- \nThe Bakery\n/);
  await al.page.goto(mail.text.match(/http\S+/)?.[0] ?? "");
  await al.press("Continue");
  await expect(al.page).toHaveTitle("Overview · The Bakery console");
});

test("the owner sees a tenant's failing mail, and retries it", { tag: "@smtp" }, async ({
  demo,
  inbox,
  newcomer: owner,
  elsewhere: al,
}) => {
  const { page } = owner;
  await owner.enter(await serveBakery(demo, inbox.url, "refused@example.org"));
  const ask = `${on(demo, "bakery.localhost")}/forgot-password`;
  await expect.poll(async () => (await al.page.goto(ask))?.status()).toBe(200);
  await al.page.getByLabel("E-mail address").fill("refused@example.org");
  await al.press("Send me a link");

  for (const path of ["/admin", "/admin/health", "/admin/outbox?of=bakery"]) {
    await expect(async () => {
      await page.goto(path);
      const failing = /Password reset.*refused@example.org.*no such user/s;
      expect(await page.locator("main").innerText()).toMatch(failing);
    }).toPass();
    await auditAround(page, `failing-mail${path.replace(/\W+/g, "-")}`);
  }
  await owner.press("Retry all");
  await owner.sees("1 message is due again");
});
