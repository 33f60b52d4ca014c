// Accounts for people who pay nothing: a gift, and an operator's invitations.

import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { auditAround } from "../support/audit.ts";
import { balancedBooks } from "../support/books.ts";
import { test } from "../support/fixtures.ts";

test("a gift is bought by card, gets a new link, and is redeemed once", async ({
  newcomer: buyer,
  arrive,
  chain,
  demo,
}) => {
  await buyer.page.goto("/");
  await buyer.follow("Give an account as a gift");
  await auditAround(buyer.page, "gift");
  const old = await buyer.buyGift("alice", "CARD");
  await auditAround(buyer.page, "gift-link");
  expect(await buyer.scan()).toBe(old);
  await buyer.press("Make a new link");
  await buyer.sees("The earlier link no longer works");
  const link = await buyer.page.locator("#gift-link").innerText();
  const receipt = await buyer.page.locator("#receipt-link").textContent();

  const friend = await arrive();
  const addresses: string[] = [];
  friend.page.on("request", (request) => addresses.push(request.url().split("#")[0] ?? ""));
  await friend.page.goto(old);
  await friend.sees("We know no such code");
  await friend.page.getByLabel("Invitation code").fill(link.toLowerCase());
  await friend.press("Continue");
  await friend.sees("A gift from @alice");
  await friend.nameField.fill("join.support");
  await friend.sees("That name is reserved");
  await auditAround(friend.page, "invite");
  await friend.chooseName("nadia");
  await friend.proveBackup(await friend.downloadBackup(), "Create my account");
  await friend.isWelcomed("nadia");
  await friend.sees("Referred by @alice");
  await auditAround(friend.page, "invited");
  expect(addresses.join().toUpperCase()).not.toContain(link.split("#")[1]);
  await expect(buyer.heading).toHaveText("@nadia has redeemed your gift");
  expect(await balancedBooks(demo, chain)).toEqual(["CARD: 1.00 USD = 1 + 0 + 0"]);

  const other = await arrive();
  await other.page.goto(link);
  await other.sees("This invitation has been used");
  await other.page.goto(receipt ?? "");
  await expect(other.heading).toHaveText("@nadia has redeemed your gift");
});

test("a buyer takes an unused gift back", async ({ newcomer: buyer }) => {
  await buyer.page.goto("/gift");
  const link = await buyer.buyGift("", "CARD");
  await buyer.follow("Get a refund");
  await buyer.page.getByRole("button", { name: "Refund" }).click();
  await expect(buyer.heading).toHaveText("This gift is cancelled");
  await buyer.page.goto(link);
  await buyer.sees("This invitation has been withdrawn");
});

test("an operator makes codes in the console and by command, and revokes one", async ({
  newcomer,
  elsewhere: operator,
  demo,
}) => {
  const { page } = operator;
  await operator.enter(demo.consoleLink);
  await page.goto("/admin/join/invitations/new");
  await page.getByLabel("Codes").fill("2");
  await page.getByLabel("Starting balance").fill("25");
  await page.getByLabel("Referrer").fill("@nobody-here");
  await operator.press("Make the codes");
  await operator.sees("Blurt has no account named @nobody-here");
  await auditAround(page, "invitations-new");
  await page.getByLabel("Referrer").fill("@Bob");
  await operator.press("Make the codes");
  const links = (await page.getByLabel("The links").inputValue()).trim().split("\n");
  await expect(page.getByRole("img", { name: "QR code" })).toHaveCount(2);
  await auditAround(page, "invitations-made");
  await newcomer.page.goto(links[0] ?? "");
  await newcomer.sees("Your account starts with 25.000 BLURT");

  const { link } = JSON.parse(await demo.run("invitations", "new", "--note", "Meetup", "--json"));
  await page.goto("/admin/join/invitations");
  await auditAround(page, "invitations");
  await page.getByRole("row", { name: "Meetup" }).getByRole("button", { name: "Revoke" }).click();
  await operator.sees("The code no longer works");
  expect(await demo.run("invitations", "list")).toMatch(/Revoked +0 of 1 .* Meetup/);
  await newcomer.page.goto(link);
  await newcomer.sees("This invitation has been withdrawn");
});

test("each QR code of a batch holds its link, and only its owner can read the file", async ({
  newcomer,
  demo,
}, info) => {
  const folder = info.outputPath("new", "cards");
  const printed = await demo.run("invitations", "new", "--count", "2", "--qr", folder);
  const lines = printed.split("\n");
  expect([lines.length, (await readdir(folder)).length]).toEqual([2, 2]);
  for (const [id, link] of lines.map((line) => line.split(/ +/))) {
    const file = join(folder, `${id}.svg`);
    expect((await stat(file)).mode & 0o777).toBe(0o600);
    const picture = `data:image/svg+xml;base64,${await readFile(file, "base64")}`;
    await newcomer.page.setContent(`<img alt="QR code" src="${picture}">`);
    expect(await newcomer.scan()).toBe(link);
  }
});
