import { PrivateKey } from "@beblurt/dblurt";
import { expect, type Page } from "@playwright/test";
import { TRANSLATIONS } from "../../browser/tests/languages.ts";
import { auditAround } from "../support/audit.ts";
import { type Chain, units } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";
import { secretIn } from "../support/newcomer.ts";
import { ROLES, recordOutgoing, secretForms } from "../support/secrets.ts";

/** Everything that the browser keeps for the site. */
async function stored(page: Page): Promise<string> {
  const perTab = await page.evaluate(() => JSON.stringify([sessionStorage, history.state]));
  return perTab + JSON.stringify(await page.context().storageState({ indexedDB: true }));
}

async function referralOf(chain: Chain, name: string) {
  const transaction = await chain.finalTransaction(({ operations }) =>
    operations.some(
      ({ 1: body }) => body.id === "referral" && body.required_posting_auths[0] === name,
    ),
  );
  return { transaction, payload: JSON.parse(transaction.operations[0]?.[1].json) };
}

test("name, keys, pay, close the tab: the account is funded and only its owner has the keys", async ({
  newcomer,
  chain,
}) => {
  const { page } = newcomer;
  const outgoing = recordOutgoing(page);
  await page.goto("/");
  await newcomer.chooseName("nadia");
  const backup = await newcomer.downloadBackup();
  let kept = await stored(page);
  await newcomer.proveBackup(backup);
  await newcomer.choose("BLURT");
  const { amount } = await newcomer.instructions();
  kept += await stored(page);
  const paid = page.waitForResponse("/demo/pay");
  await newcomer.press("Pay from alice");
  expect((await paid).ok()).toBe(true);
  await page.close();

  const referral = await referralOf(chain, "nadia");
  expect(referral.payload).toEqual({ referrer: "join", campaign: "onboarding" });

  const password = secretIn(backup, "Master password");
  const keyOf = (role: string) => PrivateKey.fromString(secretIn(backup, `${role} key`));
  const publicKey = (role: string) => keyOf(role).createPublic("BLT").toString();
  const authority = (role: string, ...account_auths: unknown[]) => ({
    weight_threshold: 1,
    account_auths,
    key_auths: [[publicKey(role), 1]],
  });
  expect(await chain.account("nadia")).toMatchObject({
    owner: authority("owner"),
    active: authority("active"),
    posting: authority("posting", ["join", 1]),
    memo_key: publicKey("memo"),
  });
  const { account_creation_fee } = await chain.client.condenser.getChainProperties();
  const startingBalance = units(amount) - units(account_creation_fee);
  const referralFee = await chain.feeOf(referral.transaction);
  expect(await chain.balance("nadia")).toBe(startingBalance - referralFee);

  const sent = outgoing.join("\n");
  expect(sent).toContain("/api/orders/current/stream");
  for (const form of secretForms("nadia", password)) expect(sent + kept).not.toContain(form);
  for (const role of ROLES) {
    expect(`${PrivateKey.fromLogin("nadia", password, role)}`).toBe(`${keyOf(role)}`);
    expect(sent).toContain(publicKey(role));
  }

  const thanks = { from: "nadia", to: "bob", amount: "1.000 BLURT", memo: "thanks" };
  const { id } = await chain.client.broadcast.transfer(thanks, keyOf("active"));
  await chain.finalTransaction((_, candidate) => candidate === id);
  expect(await chain.balance("bob")).toBe(1e9 + 1000);
});

test("the first referral link is shown, and credited on chain from another browser", async ({
  newcomer,
  elsewhere,
  chain,
}) => {
  await newcomer.page.goto("/?r=alice&r=mangled");
  await expect(newcomer.nameField).toBeVisible();
  await newcomer.page.goto("/terms?r=bob&cid=spring %26 (more)");
  await newcomer.page.goto("/?r=alice");
  await newcomer.sees("Referred by @bob");
  await newcomer.chooseName("nadia");
  const backup = await newcomer.downloadBackup();

  await elsewhere.resumeWith(backup.replace(/.{1,38}/g, "> $&\n"));
  await elsewhere.sees("Referred by @bob");
  await elsewhere.choose("BLURT");
  await elsewhere.press("Pay from alice");
  await elsewhere.isWelcomed("nadia");
  await elsewhere.sees("What to do next");
  await elsewhere.sees(/Referred by @bob/);
  await expect(elsewhere.page.locator(".stages .mark")).toHaveText(Array(4).fill("Final"));
  const { payload } = await referralOf(chain, "nadia");
  expect(payload).toEqual({ referrer: "bob", campaign: "spring & (more)" });

  await elsewhere.startOver();
  await elsewhere.nameField.fill("nadia");
  await elsewhere.sees("@nadia is your account already");
});

test("a pause, low funds, a wrong address and a missing page are explained before any keys are made", async ({
  newcomer,
  chain,
  demo,
}) => {
  const { page } = newcomer;
  await page.goto(`${demo.siteUrl.replace("localhost", "127.0.0.1")}/terms?r=bob`);
  await expect(page).toHaveURL(`${demo.siteUrl}/terms?r=bob`);

  expect((await page.goto("/no/such/page"))?.status()).toBe(404);
  await expect(page).toHaveTitle("Page not found · Join Blurt");
  await auditAround(page, "not-found");
  expect(await (await page.request.get("/api/nothing")).json()).toEqual({ error: "not_found" });

  await demo.run("orders", "pause");
  await newcomer.follow("Back to the start");
  await newcomer.sees("have paused new orders");
  await auditAround(page, "paused");
  await demo.run("orders", "resume");

  const { balance = "" } = (await chain.account("join")) ?? {};
  await demo.serveRails("BLURT");
  await demo.serveInstead({
    ACTIVATED_PAYMENT_RAILS: "BLURT",
    BLURT_STARTING_BALANCE: `${balance}`,
  });
  await page.reload();
  await newcomer.sees("We cannot take new orders right now");
  await newcomer.nameField.fill("nadia");
  await newcomer.press("Continue");
  await newcomer.sees("cannot be ordered until we take orders again");
  await expect(page.locator("#backup-text")).toBeEmpty();
  await auditAround(page, "closed");
});

test("the first page is under 50 KB as sent in each language, and all from one origin", async ({
  arrive,
  demo,
}) => {
  for (const language of ["en", ...TRANSLATIONS]) {
    const { page } = await arrive();
    const sizes: Promise<number>[] = [];
    const urls: string[] = [];
    page.on("request", (request) => {
      urls.push(request.url());
      sizes.push(request.sizes().then((size) => size.responseBodySize + size.responseHeadersSize));
    });
    await page.goto(`/?lang=${language}`, { waitUntil: "networkidle" });

    const total = (await Promise.all(sizes)).reduce((sum, size) => sum + size);
    console.log(`In ${language}, the first page takes ${total} bytes in ${urls.length} requests.`);
    const scripts = urls.flatMap((url) => url.match(/([a-z.]+)\.\w+\.js$/)?.[1] ?? []);
    expect(scripts.sort()).toEqual([`first.${language}`, "funnel"]);
    expect(urls.filter((url) => !url.startsWith(`${demo.siteUrl}/`))).toEqual([]);
    expect.soft(total).toBeLessThan(50_000);
  }
});
