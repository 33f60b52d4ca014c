import { PrivateKey } from "@beblurt/dblurt";
import { expect } from "@playwright/test";
import { test } from "../support/fixtures.ts";
import { secretIn } from "../support/newcomer.ts";

for (const step of ["keys", "proof"]) {
  test(`a reload at the ${step} step keeps the saved backup good`, async ({ newcomer, chain }) => {
    await newcomer.page.goto("/");
    await newcomer.chooseName("nadia");
    const backup = await newcomer.downloadBackup();
    if (step === "proof") await newcomer.press("I have saved it");
    await newcomer.page.reload();

    await expect(newcomer.nameField).toHaveValue("nadia");
    await newcomer.follow("Continue with a backup");
    await newcomer.chooseFile(backup);
    await newcomer.press("Continue");
    await newcomer.choose("BLURT");
    await newcomer.press("Pay from alice");
    await newcomer.isWelcomed("nadia");
    const memoKey = PrivateKey.fromString(secretIn(backup, "Memo key")).createPublic("BLT");
    expect((await chain.account("nadia"))?.memo_key).toBe(memoKey.toString());
  });
}

test("a reload before, during and after the payment loses nothing", async ({ newcomer, chain }) => {
  const { page } = newcomer;
  await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await page.reload();
  expect(await newcomer.instructions()).toEqual(due);

  await chain.pay("bob", due);
  await expect(page.locator("#instructions")).toBeHidden();
  await page.goto("/payment");
  await newcomer.isAt("/account-creation");
  await page.reload();
  await newcomer.isWelcomed("nadia");
  await page.reload();
  await newcomer.isWelcomed("nadia");
});

test("a returning visitor resumes the same order, or abandons it", async ({ newcomer }) => {
  const { page } = newcomer;
  await newcomer.order("nadia");
  const due = await newcomer.instructions();

  await page.goto("/");
  await newcomer.sees("Your order for @nadia is still open");
  await expect(newcomer.nameField).toBeHidden();
  await newcomer.follow("Go to my order");
  expect(await newcomer.instructions()).toEqual(due);

  await page.goto("/");
  await page.route("/api/orders/current/abandon?*", (route) => route.abort(), { times: 1 });
  await newcomer.press("Start over");
  await newcomer.sees("We could not reach the server");
  await newcomer.press("Start over");
  await newcomer.sees(/@nadia stays reserved for about \d+ min/);
  await newcomer.chooseName("second");
  await page.goto("/payment");
  await expect(page).toHaveURL("/");
});

test("the backup finds its order in another browser, paid or not", async ({
  newcomer,
  elsewhere,
}) => {
  const backup = await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await newcomer.page.close();

  await elsewhere.resumeWith(backup);
  expect(await elsewhere.instructions()).toEqual(due);
  await elsewhere.press("Pay from alice");
  await elsewhere.isWelcomed("nadia");

  await elsewhere.page.context().clearCookies();
  await elsewhere.resumeWith(backup);
  await elsewhere.isWelcomed("nadia");
});

test("a backup of other keys does not open someone's order", async ({ newcomer, elsewhere }) => {
  await elsewhere.page.goto("/");
  await elsewhere.chooseName("nadia");
  const otherKeys = await elsewhere.downloadBackup();
  await newcomer.order("nadia");

  await elsewhere.resumeWith(otherKeys);
  await elsewhere.sees("Another order holds that name");
  expect(await elsewhere.page.context().cookies()).toEqual([]);
});

test("an open page rides out a server that is killed", async ({ newcomer, demo }) => {
  await newcomer.order("nadia");
  await demo.kill();
  await newcomer.sees(/Your order carries on/);

  await demo.start();
  await expect(newcomer.page.locator("#connection")).toBeHidden();
  await newcomer.press("Pay from alice");
  await newcomer.isWelcomed("nadia");
});

test("a second tab takes the live updates, and the first can take them back", async ({
  newcomer,
  context,
}) => {
  const { page } = newcomer;
  const listening = page.waitForEvent("websocket").then((s) => s.waitForEvent("framereceived"));
  await newcomer.order("nadia");
  await listening;
  const second = await context.newPage();
  await second.goto("/payment");

  await newcomer.sees("Live updates have moved to another tab");
  await newcomer.press("Show them here");
  await expect(second.locator("#connection")).toContainText("moved to another tab");
  await expect(page.locator("#connection")).toBeHidden();
});

test("a backup that is sent before the script has loaded is kept", async ({
  newcomer,
  elsewhere,
}) => {
  const backup = await newcomer.order("nadia");
  const { page } = elsewhere;
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(/funnel.*\.js/, (route) => released.then(() => route.continue()));
  await page.goto("/resume", { waitUntil: "commit" });
  await elsewhere.chooseFile(backup);
  await page.getByRole("button", { name: "Continue", exact: true }).click({ noWaitAfter: true });

  release();

  await elsewhere.sees("holds all the keys");
  await elsewhere.press("Continue");
  await elsewhere.isAt("/payment");
});
