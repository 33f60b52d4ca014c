// The funnel in other languages, on a phone, through to the removal of the posting delegation.

import { PrivateKey } from "@beblurt/dblurt";
import { expect } from "@playwright/test";
import { catalogue } from "../../browser/tests/languages.ts";
import { audit } from "../support/audit.ts";
import { test } from "../support/fixtures.ts";
import type { Newcomer } from "../support/newcomer.ts";
import { recordOutgoing, secretForms } from "../support/secrets.ts";

const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

function passwordIn(backup: string): string {
  const [password = ""] = backup.match(/^P5\w+$/m) ?? [];
  expect(password).toHaveLength(52);
  return password;
}

function openBackup({ page }: Newcomer, backup: string): Promise<void> {
  const file = { name: "keys.txt", mimeType: "text/plain", buffer: Buffer.from(backup) };
  return page.locator("#reader-file").setInputFiles(file);
}

/** Goes from the name field to the button that sends the order, and returns the backup. */
async function saveKeys(newcomer: Newcomer, language: string, name: string): Promise<string> {
  const { page } = newcomer;
  const words = catalogue(language);
  await page.getByLabel(`${words["name.label"]}`).fill(name);
  await audit(page, `${language}-name`);
  await newcomer.press(`${words["name.submit"]}`);
  const backup = await newcomer.downloadBackup(() => newcomer.press(`${words["keys.download"]}`));
  expect(backup).toContain(words["backup.warning"]);
  await audit(page, `${language}-keys`);
  await newcomer.press(`${words["keys.next"]}`);
  await openBackup(newcomer, backup);
  await audit(page, `${language}-proof`);
  return backup;
}

async function switchTo({ page }: Newcomer, name: string, language: string): Promise<void> {
  await page.locator("#languages summary").click();
  await page.getByRole("link", { name }).click();
  await expect(page.locator("html")).toHaveAttribute("lang", language);
}

test("a gift is bought by card and redeemed in Spanish on a phone, and its owner removes the delegation", async ({
  newcomer: buyer,
  arrive,
  chain,
}) => {
  await buyer.page.goto("/gift");
  const link = await buyer.buyGift("alice", "CARD");

  const friend = await arrive({ ...PHONE, locale: "es-MX" });
  const { page } = friend;
  const outgoing = recordOutgoing(page);
  await page.goto(link);
  await expect(friend.heading).toHaveText("Te han invitado a Blurt");
  await friend.sees("Un regalo de @alice");
  await friend.sees(/Tu cuenta empieza con \d+,\d{3} BLURT/);
  const backup = await saveKeys(friend, "es", "lucia");
  await friend.press("Crear mi cuenta");
  await expect(friend.heading).toHaveText("Te damos la bienvenida a Blurt, @lucia");
  await friend.sees("Por recomendación de @alice");
  await audit(page, "es-last");
  const before = await chain.account("lucia");
  expect(before?.posting.account_auths).toEqual([["join", 1]]);

  await openBackup(friend, backup);
  await friend.press("Quitar el permiso");
  await friend.sees("@join no tiene permiso para publicar ni votar como @lucia");
  await audit(page, "es-removed");
  await chain.finalTransaction(({ operations }) => operations[0]?.[0] === "account_update");
  expect(await chain.account("lucia")).toMatchObject({
    owner: before?.owner,
    active: before?.active,
    posting: { ...before?.posting, account_auths: [] },
    memo_key: before?.memo_key,
  });

  const sent = outgoing.join("\n");
  expect(sent).toContain("/api/delegation/remove");
  for (const form of secretForms("lucia", passwordIn(backup))) expect(sent).not.toContain(form);
});

test("a German buyer copies the amount as wallets write it, and removes the delegation later in Polish", async ({
  arrive,
  chain,
  demo,
}) => {
  const buyer = await arrive({ ...PHONE, locale: "de-AT" });
  const { page } = buyer;
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto("/");
  await expect(page.locator(".price .total")).toHaveText("Preis300,000 BLURT");
  const backup = await saveKeys(buyer, "de", "nadia");
  await buyer.press("Weiter zur Zahlung");
  await expect(buyer.offer("CARD")).toContainText(/\d,\d\d USD/);
  await audit(page, "de-rails");
  await buyer.choose("BLURT");
  await expect(buyer.heading).toHaveText("Sende 300,000 BLURT");
  const due = await buyer.instructions();
  expect(due.amount).toBe("300.000 BLURT");
  await page.locator("#pay-amount-copy").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("300.000");
  await buyer.sees("Wallets schreiben einen Punkt");
  await audit(page, "de-pay");

  // The switch keeps the order, and outlasts the page.
  const address = page.url();
  await switchTo(buyer, "Polski", "pl");
  await expect(buyer.heading).toHaveText("Wyślij 300,000 BLURT");
  await expect(page).toHaveURL(address);
  await audit(page, "pl-pay");
  await chain.pay("alice", due);
  await expect(buyer.heading).toHaveText("Witaj w Blurt, @nadia");
  const links = page.locator("#next a");
  await expect(links).toHaveText(["blurt.blog", "BeBlurt", "Blurt Wallet"]);
  await expect(links.last()).toHaveAttribute("href", "https://blurtwallet.com/");
  await audit(page, "pl-last");
  await switchTo(buyer, "Deutsch", "de");
  await buyer.sees("So geht es weiter");
  await page.locator("#languages summary").click();
  await audit(page, "de-last");

  // She has let an app post for her since, and that stays.
  const key = PrivateKey.fromLogin("nadia", passwordIn(backup), "active");
  const { posting } = (await chain.account("nadia")) ?? {};
  const account_auths = [
    ["bob", 1],
    ["join", 1],
  ];
  const update = { account: "nadia", posting: { ...posting, account_auths } };
  const unchanged = { json_metadata: "", posting_json_metadata: "", extensions: [] };
  await chain.client.broadcast.sendOperations(
    [["account_update", { ...update, ...unchanged }]],
    key,
  );

  const later = await arrive({ ...PHONE, locale: "pl" });
  await later.page.goto(backup.match(/\S+\/delegation/)?.[0] ?? "");
  await openBackup(later, backup);
  await audit(later.page, "pl-delegation");
  await later.press("Cofnij uprawnienie");
  await later.sees("Konto @join nie ma uprawnienia");
  expect((await chain.account("nadia"))?.posting).toEqual({
    ...posting,
    account_auths: [["bob", 1]],
  });
  await page.reload();
  await buyer.sees("@join hat keine Berechtigung");

  const operator = await arrive();
  await operator.enter(demo.consoleLink);
  await expect(operator.page.getByRole("main")).toContainText(
    /Still delegating\s*0\s*Of 1 account/,
  );
});
