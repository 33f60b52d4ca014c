// A person at the funnel. This is the one place that knows how its pages are driven.

import { readFile } from "node:fs/promises";
import { expect, type Page } from "@playwright/test";
import jsQR from "jsqr";
import type { Transfer } from "../../browser/src/order/order.ts";
import type { Rail } from "../../browser/src/order/rails.ts";

export class Newcomer {
  constructor(readonly page: Page) {}

  get heading() {
    return this.page.getByRole("heading", { level: 1 });
  }

  get nameField() {
    return this.page.getByLabel("Account name");
  }

  get pasteField() {
    return this.page.getByLabel("Or paste the whole backup");
  }

  async press(name: string): Promise<void> {
    const button = this.page.getByRole("button", { name, exact: true });
    // A button does nothing until its page's scripts have run.
    await button.waitFor();
    await this.page.waitForLoadState();
    await button.click();
  }

  async follow(name: string): Promise<void> {
    await this.page.getByRole("main").getByRole("link", { name }).click();
    await this.page.waitForLoadState();
  }

  sees(text: string | RegExp): Promise<void> {
    return expect(this.page.getByRole("main").getByText(text)).toBeVisible();
  }

  /** An order's page may name the order in its query. */
  isAt(path: string): Promise<void> {
    return expect(this.page).toHaveURL(({ pathname }) => pathname === path);
  }

  /** The entry in the list of payments that holds `text`. */
  payment(text: string) {
    return this.page.locator("#statement li", { hasText: text });
  }

  async chooseName(name: string): Promise<void> {
    await this.nameField.fill(name);
    await this.press("Continue");
    await expect(this.heading).toHaveText("Save your keys");
  }

  async downloadBackup(trigger = () => this.press("Download backup")): Promise<string> {
    const download = this.page.waitForEvent("download");
    await trigger();
    return readFile(await (await download).path(), "utf8");
  }

  chooseFile(content: string | Buffer): Promise<void> {
    const file = { name: "keys.txt", mimeType: "text/plain", buffer: Buffer.from(content) };
    return this.page.getByLabel("Choose the backup file").setInputFiles(file);
  }

  async proveBackup(backup: string, submit = "Continue to payment"): Promise<void> {
    await this.press("I have saved it");
    await this.chooseFile(backup);
    await this.press(submit);
  }

  /** Goes from the first page to the payment page, and returns the backup. */
  async reserve(name: string, from = "/"): Promise<string> {
    await this.page.goto(from);
    await this.chooseName(name);
    const backup = await this.downloadBackup();
    await this.proveBackup(backup);
    await this.isAt("/payment");
    return backup;
  }

  /** The same, and on to the instructions for paying in BLURT. */
  async order(name: string, from = "/"): Promise<string> {
    const backup = await this.reserve(name, from);
    await this.choose("BLURT");
    await this.instructions();
    return backup;
  }

  offer(rail: Rail) {
    return this.page.locator(`#rail-${rail}`);
  }

  async choose(rail: Rail): Promise<void> {
    await this.offer(rail).click();
    await expect(this.offer(rail)).toBeHidden();
  }

  /** Goes to the provider's stand-in, and comes back by one of its buttons. */
  async checkOut(button: "Pay" | "Cancel"): Promise<void> {
    await this.follow("Continue to");
    await expect(this.page.getByRole("banner")).toHaveText("Demo stand-in, no real money");
    await this.press(button);
  }

  /** Buys a gift from its first page on, and returns its link. */
  async buyGift(buyer: string, rail: "CARD" | "PAYPAL"): Promise<string> {
    await this.page.getByLabel("Your own Blurt account").fill(buyer);
    await this.press("Continue to payment");
    await this.choose(rail);
    await this.checkOut("Pay");
    const link = this.page.locator("#gift-link");
    await expect(link).toBeVisible();
    return link.innerText();
  }

  /** Sends a transfer on any of the demo's chains, whatever the page asks for. */
  async send(transfer: Transfer): Promise<void> {
    const headers = { origin: new URL(this.page.url()).origin };
    await expect(await this.page.request.post("/demo/pay", { data: transfer, headers })).toBeOK();
  }

  /** Opens the provider's page in a second tab, where it stays whatever becomes of the order. */
  async openCheckout(): Promise<Newcomer> {
    const link = this.page.getByRole("link", { name: "Continue to" });
    const tab = await this.newTab();
    await tab.page.goto((await link.getAttribute("href")) ?? "");
    return tab;
  }

  /** Reloads a provider's page until it has been closed. */
  findsCheckoutClosed(): Promise<void> {
    const reload = () => this.page.reload().then(() => this.page.content());
    return expect.poll(reload).toContain("This checkout is no longer open");
  }

  async newTab(): Promise<Newcomer> {
    return new Newcomer(await this.page.context().newPage());
  }

  async startOver(): Promise<void> {
    await this.page.goto("/");
    await this.press("Start over");
    await expect(this.nameField).toBeVisible();
  }

  /** Asks for the order's one refundable payment back. `sender` is given for a transfer. */
  async takeRefund(backup: string, sender?: string): Promise<void> {
    await this.follow("Get a refund");
    if (sender) await this.page.getByLabel(`@${sender} is not an exchange`).check();
    await this.chooseFile(backup);
    await this.page.getByRole("button", { name: "Refund" }).click();
  }

  /** What a camera reads in the page's QR code. */
  async scan(): Promise<string | undefined> {
    const picture = await this.page.getByRole("img", { name: "QR code" }).screenshot();
    const { width, height, pixels } = await this.page.evaluate(async (png) => {
      const bitmap = await createImageBitmap(new Blob([Uint8Array.from(png)]));
      const { width, height } = bitmap;
      const canvas = new OffscreenCanvas(width, height).getContext("2d");
      canvas?.drawImage(bitmap, 0, 0);
      const { data } = canvas?.getImageData(0, 0, width, height) ?? { data: [] };
      // As one string, which crosses to the test far faster than an array of numbers.
      return { width, height, pixels: data.join() };
    }, Array.from(picture));
    return jsQR(Uint8ClampedArray.from(pixels.split(","), Number), width, height)?.data;
  }

  /** Opens the console with a link that signs in. */
  async enter(link: string): Promise<void> {
    await this.page.goto(link);
    await this.press("Continue");
    await expect(this.heading).toHaveText("Overview");
  }

  async resumeWith(backup: string): Promise<void> {
    await this.page.goto("/resume");
    await this.chooseFile(backup);
    await this.press("Continue");
  }

  async instructions() {
    await expect(this.page.locator("#instructions")).toBeVisible();
    const read = (field: string) => this.page.locator(`#pay-${field}`).innerText();
    return { to: await read("to"), amount: await read("amount"), memo: await read("memo") };
  }

  isWelcomed(name: string): Promise<void> {
    return expect(this.heading).toHaveText(`Welcome to Blurt, @${name}`);
  }
}

/** The secret under a label of the backup, as a person would pick it out. */
export function secretIn(backup: string, label: string): string {
  const [, secret] = backup.match(new RegExp(`^${label}.*\\n(\\w+)$`, "im")) ?? [];
  if (!secret) throw new Error(`the backup has no ${label}`);
  return secret;
}
