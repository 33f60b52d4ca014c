// Signing in, and one's own account, with mail that goes through a real SMTP server.

import { expect } from "@playwright/test";
import { codeFor, fill, withMail } from "../support/accounts.ts";
import { auditAround } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";
import { linkIn } from "../support/inbox.ts";
import type { Newcomer } from "../support/newcomer.ts";

const EMAIL = "bo@example.org";
const PASSWORD = "the first long password";
const NEW_PASSWORD = "the second long password";

async function signIn(person: Newcomer, password: string): Promise<void> {
  await fill(person, { "E-mail address": EMAIL, Password: password });
  await person.press("Sign in");
}

test.describe("with mail", { tag: "@smtp" }, () => {
  test.beforeEach(({ demo, inbox }) => demo.serveInstead(withMail(inbox)));

  test("a customer registers, and resets a password from the e-mail, once", async ({
    newcomer: bo,
    elsewhere,
    inbox,
  }) => {
    const { page } = bo;
    await page.goto("/account");
    await auditAround(page, "sign-in");
    await bo.follow("Create an account");
    await fill(bo, { "E-mail address": EMAIL, Password: PASSWORD });
    await auditAround(page, "register");
    await bo.press("Create my account");
    await expect(bo.heading).toHaveText("Check your e-mail");
    await auditAround(page, "check-mail");
    await page.goto(linkIn(await inbox.receive("Confirm your address")));
    await auditAround(page, "verify");
    await fill(bo, { Password: PASSWORD });
    await bo.press("Confirm and sign in");
    await expect(bo.heading).toHaveText("Your account");

    await elsewhere.page.goto("/sign-in");
    await elsewhere.follow("Forgot your password?");
    await fill(elsewhere, { "E-mail address": EMAIL });
    await auditAround(elsewhere.page, "forgot");
    await elsewhere.press("Send me a link");
    const mail = await inbox.receive("Reset your password");
    expect(mail.recipients).toEqual([EMAIL]);
    const reset = async (person: Newcomer) => {
      await fill(person, { "New password": NEW_PASSWORD });
      await person.press("Save and sign in");
    };
    await elsewhere.page.goto(linkIn(mail));
    await auditAround(elsewhere.page, "reset");
    await reset(elsewhere);
    await expect(elsewhere.heading).toHaveText("Your account");

    await page.reload();
    await expect(bo.heading).toHaveText("Sign in");
    await page.goto(linkIn(mail));
    await expect(page.getByRole("alert")).toContainText("expired");
    await expect(page.getByLabel("New password")).toBeHidden();
    await signIn(bo, PASSWORD);
    await bo.sees("That address or password is wrong");
    await auditAround(page, "refused");
    await signIn(bo, NEW_PASSWORD);
    await expect(bo.heading).toHaveText("Your account");
    await auditAround(page, "account");
  });

  test("an authenticator app guards a mailed link, and the account is closed", async ({
    newcomer: bo,
    demo,
    inbox,
  }) => {
    const { page } = bo;
    await page.goto(await demo.run("user", "create", EMAIL, "--role", "customer"));
    await auditAround(page, "link");
    await bo.press("Continue");
    await bo.press("Set up an app");
    await expect(bo.heading).toHaveText("Set up an authenticator app");
    await auditAround(page, "new-app");
    await fill(bo, { "The code": codeFor(await page.locator("code.key").innerText()) });
    await bo.press("Turn it on");
    const recoveryCode = await page.getByRole("listitem").first().innerText();
    await auditAround(page, "recovery-codes");
    await page.goto("/account/confirm");
    await auditAround(page, "step-up");
    await bo.follow("Back to your account");
    await bo.press("Sign out");

    await bo.follow("E-mail me a link");
    await fill(bo, { "E-mail address": EMAIL });
    await auditAround(page, "ask-for-link");
    await bo.press("Send me a link");
    await page.goto(linkIn(await inbox.receive("Sign in to")));
    await bo.press("Continue");
    await fill(bo, { Code: recoveryCode });
    await auditAround(page, "second-factor");
    await bo.press("Sign in");
    await bo.sees("Recovery codes left: 9");

    await bo.press("Send the code");
    const { text } = await inbox.receive("Close your account");
    await fill(bo, { Code: text.match(/\b\d{6,}\b/)?.[0] ?? text });
    await auditAround(page, "close");
    await bo.press("Close my account for good");
    await inbox.receive("Your account at localhost is closed");
    await expect(bo.heading).toHaveText("Sign in");
  });
});
