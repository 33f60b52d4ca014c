import { expect } from "@playwright/test";
import { test } from "../support/fixtures.ts";
import { secretIn } from "../support/newcomer.ts";

test("a name is judged as it is typed, with the reason", async ({ newcomer, elsewhere }) => {
  await elsewhere.order("held");
  await newcomer.page.goto("/");
  const asked: string[] = [];
  newcomer.page.on("request", (request) => asked.push(new URL(request.url()).search));

  for (const [typed, verdict] of Object.entries({
    ab: "at least 3 characters",
    na_dia: "Use only the letters",
    "1nadia": "Begin with a letter",
    P5KQwrPbwdL6PhXujxW37FSSQZ1JiwsST4cqQzDeyXtP79zkvFD4: "16 characters at most",
    alice: "@alice already exists",
    held: /An unpaid order holds @held for about \d+ min/,
    " @Nadia": "@nadia is available",
  })) {
    await newcomer.nameField.fill(typed);
    await newcomer.sees(verdict);
  }
  expect(asked.filter(Boolean)).toEqual(["?username=alice", "?username=held", "?username=nadia"]);
});

test("no keys are made for a name that cannot be checked", async ({ newcomer, context }) => {
  await newcomer.page.goto("/");
  await context.setOffline(true);
  await newcomer.nameField.fill("nadia");
  await newcomer.press("Continue");
  await newcomer.sees("We could not reach the server");
  await expect(newcomer.page.locator("#backup-text")).toBeEmpty();

  await context.setOffline(false);
  await newcomer.chooseName("nadia");
});

test("no order is made until the right backup has been read back", async ({ newcomer }) => {
  const { page } = newcomer;
  await page.goto("/");
  await newcomer.chooseName("nadia");
  const earlier = await newcomer.downloadBackup();
  await page.reload();
  await newcomer.chooseName("nadia");
  const backup = await newcomer.downloadBackup();
  await newcomer.press("I have saved it");

  await newcomer.press("Continue to payment");
  await newcomer.sees("Choose your backup file, or paste its text");
  for (const [file, refusal] of [
    ["a shopping list", "There is no master password in that"],
    [Buffer.alloc(2_000_000), "far too large"],
    [backup.replace(secretIn(backup, "Memo key"), ""), "missing or has changed"],
    [earlier, "That backup holds other keys"],
  ] as const) {
    await newcomer.chooseFile(file);
    await newcomer.press("Continue to payment");
    await newcomer.sees(refusal);
  }
  expect(await (await page.request.get("/api/orders/current")).json()).toEqual({ order: null });

  await newcomer.chooseFile(`\ufeff${backup.replaceAll("\n", "\r\n")}`);
  await newcomer.press("Continue to payment");
  await expect(newcomer.heading).toHaveText("Choose how to pay");
});

test("without downloads, the backup is copied or shared, and pasted back", async ({
  newcomer,
  context,
}) => {
  const { page } = newcomer;
  const shared: unknown[] = [];
  await page.exposeFunction("recordShare", (data: unknown) => shared.push(data));
  await page.addInitScript("navigator.share = (data) => recordShare(data)");
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto("/");
  await newcomer.chooseName("nadia");

  await newcomer.press("Copy");
  await newcomer.sees("Copied.");
  const backup = await page.evaluate(() => navigator.clipboard.readText());
  await newcomer.press("Share");
  await newcomer.sees("Shared.");
  expect(shared).toEqual([{ text: backup }]);

  await newcomer.press("I have saved it");
  await newcomer.pasteField.fill(`  ${backup.replaceAll("\n", " ")}`);
  await newcomer.press("Continue to payment");
  await expect(newcomer.heading).toHaveText("Choose how to pay");
});

test("where copying is refused, the backup is shown and selected", async ({ newcomer }) => {
  await newcomer.page.addInitScript("delete Navigator.prototype.clipboard");
  await newcomer.page.goto("/");
  await newcomer.chooseName("nadia");
  await newcomer.press("Copy");

  await newcomer.sees("so you can copy it yourself");
  const selected = await newcomer.page.evaluate(() => String(getSelection()));
  expect(selected.trim()).toBe((await newcomer.downloadBackup()).trim());
});

test("going back keeps the keys that were saved", async ({ newcomer }) => {
  await newcomer.page.goto("/");
  await newcomer.chooseName("nadia");
  const backup = await newcomer.downloadBackup();
  await newcomer.press("Change the name");
  await newcomer.chooseName("other");
  await newcomer.page.goBack();
  await newcomer.chooseName("nadia");

  expect(await newcomer.downloadBackup()).toBe(backup);
});

test("losing the name to someone faster leads back to the name", async ({
  newcomer,
  elsewhere,
}) => {
  await newcomer.page.goto("/");
  await newcomer.chooseName("nadia");
  const backup = await newcomer.downloadBackup();
  await elsewhere.order("nadia");
  await newcomer.proveBackup(backup);

  await newcomer.sees("Another order holds that name");
  await expect(newcomer.nameField).toBeFocused();
});

test("the first page states the price that is later asked", async ({ newcomer }) => {
  await newcomer.page.goto("/");
  const price = await newcomer.page.locator(".price .total dd").innerText();
  await newcomer.order("nadia");
  expect((await newcomer.instructions()).amount).toBe(price);
});

test("the terms and the consent name the account that may post", async ({ newcomer }) => {
  await newcomer.page.goto("/terms");
  await newcomer.sees("created with @join in its posting authority");
  await newcomer.sees("A Blurt transfer cannot be reversed");
  await newcomer.sees("transaction fee for this from your account");
  await newcomer.page.goto("/resume");
  await newcomer.sees("@join may post and vote as your account");
});
