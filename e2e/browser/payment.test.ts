import { expect } from "@playwright/test";
import { units } from "../support/chain.ts";
import { test } from "../support/fixtures.ts";

test("the copy buttons and the QR code give what a wallet takes", async ({ newcomer, context }) => {
  const { page } = newcomer;
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await newcomer.order("nadia");
  const { to, amount, memo } = await newcomer.instructions();

  const fields = { "Send to": to, Amount: amount.replace(" BLURT", ""), Memo: memo };
  for (const [label, value] of Object.entries(fields)) {
    await newcomer.press(`Copy ${label}`);
    await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(value);
  }

  expect(await newcomer.scan()).toBe(to);
});

test("a part payment is followed by a request for the rest", async ({ newcomer, chain }) => {
  await newcomer.order("nadia");
  const quoted = await newcomer.instructions();
  await chain.pay("bob", { ...quoted, amount: "120.500 BLURT" });

  await newcomer.sees(`We have received 120.500 BLURT of ${quoted.amount}`);
  const rest = await newcomer.instructions();
  expect(units(rest.amount)).toBe(units(quoted.amount) - 120_500);
  expect(rest.memo).toBe(quoted.memo);
  await expect(newcomer.page.locator("#dropped")).toBeHidden();

  await newcomer.press("Pay from alice");
  await newcomer.isWelcomed("nadia");
});

test("the next page may take longer to load than the order takes to change", async ({
  newcomer,
}) => {
  let requests = 0;
  await newcomer.page.route("**/account-creation?*", async (route) => {
    requests += 1;
    await new Promise((resolve) => setTimeout(resolve, 3_000));
    await route.continue();
  });
  await newcomer.order("nadia");
  await newcomer.press("Pay from alice");

  await newcomer.isAt("/account-creation");
  expect(requests).toBe(1);
});

test("a wallet extension is asked for the exact transfer", async ({ newcomer, chain, demo }) => {
  const { page } = newcomer;
  await newcomer.order("nadia");
  const due = await newcomer.instructions();
  await page.getByText("Pay with a wallet extension").click();
  await newcomer.press("Open my wallet");
  await newcomer.sees("This browser has no Blurt wallet extension");

  // A stand-in that arrives late, as WhaleVault's object does, and declines its first request.
  const requests: unknown[][] = [];
  await page.exposeFunction("askOwner", (...request: unknown[]) => requests.push(request) > 1);
  await page.evaluate(`window.blurt_keychain = {
    requestTransfer: (payer, to, amount, memo, currency, answer, enforce, rpc) =>
      askOwner(payer, to, amount, memo, currency, rpc).then((success) => answer({ success })),
  }`);
  await newcomer.press("Open my wallet");
  await newcomer.sees("A name needs at least 3 characters");
  await page.getByLabel("Account that pays").fill("@Bob");
  await newcomer.press("Open my wallet");
  await newcomer.sees("Your wallet did not confirm");
  await newcomer.press("Open my wallet");
  await newcomer.sees("Your wallet says that it sent the transfer");

  const [figure, node] = [due.amount.split(" ")[0], new URL(demo.nodeUrl).origin];
  expect(requests[1]).toEqual(["bob", due.to, figure, due.memo, "BLURT", node]);
  await expect(newcomer.heading).toHaveText(`Send ${due.amount}`);
  await chain.pay("bob", due);
  await newcomer.isWelcomed("nadia");
});

test("a wallet gets the next node at each attempt, and never one with a key", async ({
  newcomer,
  demo,
}) => {
  const { page } = newcomer;
  const { origin, port } = new URL(demo.nodeUrl);
  await demo.serveRails("BLURT", {
    BLURT_RPC_NODES: `http://join:hunter2@localhost:${port},${origin}`,
    BLURT_WALLET_NODE: demo.siteUrl,
  });
  await newcomer.reserve("nadia");
  await newcomer.instructions();
  expect(await page.content()).not.toContain("hunter2");

  await page.evaluate(`window.nodes = [];
    window.blurt_keychain = { requestTransfer: (...request) => nodes.push(request[7]) }`);
  await page.getByText("Pay with a wallet extension").click();
  await page.getByLabel("Account that pays").fill("bob");
  for (let attempt = 0; attempt < 3; attempt++) await newcomer.press("Open my wallet");
  const named = new URL(demo.siteUrl).origin;
  expect(await page.evaluate("nodes")).toEqual([named, origin, named]);
});

test("a double click asks the wallet once, and sends one request", async ({ newcomer }) => {
  const { page } = newcomer;
  // The first click's answer pushes the button down, so both aim at its lower edge.
  const doubleClick = (name: string) =>
    page.getByRole("button", { name }).dblclick({ delay: 150, position: { x: 40, y: 42 } });
  await newcomer.order("nadia");
  await newcomer.instructions();
  await page.evaluate(`window.asked = 0;
    window.blurt_keychain = { requestTransfer: () => asked++ }`);
  await page.getByText("Pay with a wallet extension").click();
  await page.getByLabel("Account that pays").fill("bob");
  await doubleClick("Open my wallet");
  expect(await page.evaluate("asked")).toBe(1);

  await page.getByText("I have paid, and nothing shows").click();
  await page.getByLabel("Your message").fill("Where is it?");
  await doubleClick("Send to support");
  await expect(page.locator("#request-status")).toHaveAttribute("data-tone", "good");
});

test("time left follows the server's clock, and its end withdraws the instructions", async ({
  newcomer,
}) => {
  const { page } = newcomer;
  const day = 24 * 3600_000;
  await page.clock.install({ time: Date.now() + day });
  await newcomer.order("nadia");
  const { order } = await (await page.request.get("/api/orders/current")).json();
  const allowed = (Date.parse(order.expiresAt) - Date.parse(order.createdAt)) / 1000;

  const shown = (await page.getByRole("timer").innerText()).split(":");
  const seconds = shown.reduce((total, part) => total * 60 + Number(part), 0);
  expect(seconds).toBeGreaterThan(0);
  expect(seconds).toBeLessThanOrEqual(allowed + 1);

  await expect(page.locator("#hurry")).toBeHidden();

  await page.clock.fastForward((seconds - 119) * 1000);
  await newcomer.sees("Time is nearly up");
  await page.clock.fastForward(120_000);
  await expect(newcomer.heading).toHaveText("Time is up");
  await expect(page.locator("#instructions")).toBeHidden();
});

test("with one rail there is no choice, and a pause is explained", async ({ newcomer, demo }) => {
  const { page } = newcomer;
  await demo.serveRails("BLURT");
  const paused = { status: 503, json: { error: "rail_unavailable" } };
  await page.route("/api/orders/current/rail?*", (route) => route.fulfill(paused), { times: 1 });
  await newcomer.reserve("nadia");

  await newcomer.sees("Payments are paused");
  await expect(page.locator("#instructions")).toBeHidden();
  await newcomer.press("Try again");
  await newcomer.instructions();
  await expect(page.locator("#change-rail")).toBeHidden();
});

test("the instructions do not appear until the page has stopped moving", async ({ newcomer }) => {
  const { page } = newcomer;
  const isStreamed = new Promise((resolve) => {
    page.on("websocket", (socket) => {
      socket.on("framereceived", ({ payload }) => payload.includes('"memo"') && resolve(true));
    });
  });
  await newcomer.reserve("nadia");
  let wereShownEarly = true;
  await page.route("/api/orders/current/rail?*", async (route) => {
    const response = await route.fetch();
    await isStreamed;
    wereShownEarly = await page.locator("#instructions").isVisible();
    await route.fulfill({ response });
  });

  await newcomer.choose("BLURT");

  await expect(newcomer.heading).toBeFocused();
  expect(wereShownEarly).toBe(false);
});
