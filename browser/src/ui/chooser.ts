// The list of the ways to pay, with what each costs and gives. The server renders a button for
// each rail that is on.

import { api, type Offer } from "../api.ts";
import { formatAmount, t } from "../messages.ts";
import type { Payment, PriceLines } from "../order/order.ts";
import type { Rail } from "../order/rails.ts";
import { element, onAction, setStatus, setText, show } from "./dom.ts";

const REFRESH_MS = 10_000;

export class Chooser {
  private readonly rails = [...document.querySelectorAll<HTMLElement>("[data-rail]")].map(
    ({ dataset }) => dataset.rail as Rail,
  );
  private offers: Record<string, Offer> = {};
  private current: Payment | null = null;
  private refresher: number | undefined;
  private isBusy = false;

  /** `choose` returns the error's message if the rail could not be selected. */
  constructor(choose: (rail: Rail) => Promise<string | null>) {
    for (const rail of this.rails) {
      onAction(`rail-${rail}`, async () => {
        if (this.isBusy || !this.offerOn(rail)?.available) return;
        this.isBusy = true;
        const refusal = await choose(rail);
        this.isBusy = false;
        setStatus("chooser-status", "bad", refusal ?? "");
        if (refusal) await this.refresh();
      });
    }
  }

  get hasChoice(): boolean {
    return this.rails.length > 1;
  }

  /** Shows the list, and keeps its prices fresh. `current` is the rail that the order is on. */
  open(current: Payment | null): void {
    this.current = current;
    this.draw();
    show("chooser", true);
    show("chooser-warning", current !== null);
    show("chooser-back", current !== null);
    if (this.refresher !== undefined) return;
    this.refresher = window.setInterval(() => this.refresh(), REFRESH_MS);
    void this.refresh();
  }

  close(): void {
    show("chooser", false);
    clearInterval(this.refresher);
    this.refresher = undefined;
  }

  private async refresh(): Promise<void> {
    const offers = await api.offers().catch(() => null);
    show("chooser-unpriced", offers === null);
    this.offers = offers ?? this.offers;
    this.draw();
  }

  /** The order's current rail keeps its quoted price, even if the offer has changed since. */
  private offerOn(rail: Rail): Offer | undefined {
    if (this.current?.rail !== rail) return this.offers[rail.toLowerCase()];
    const { to, checkoutUrl, amount } = this.current;
    return { ...this.current, available: Boolean(to ?? checkoutUrl), price: amount };
  }

  private draw(): void {
    const figure = (offer?: Offer) => Number.parseFloat(offer?.startingBalance ?? "");
    for (const rail of this.rails) {
      const offer = this.offerOn(rail);
      const button = element(`rail-${rail}`);
      button.setAttribute("aria-disabled", String(!offer?.available));
      button.setAttribute("aria-current", String(this.current?.rail === rail));
      setText(`rail-${rail}-price`, formatAmount((offer?.available && offer.price) || ""));
      const isRaised = figure(offer) > figure(this.offers.blurt);
      setText(`rail-${rail}-gives`, describe(offer, isRaised));
      setText(`rail-${rail}-lines`, offer?.available ? describeFees(offer) : "");
    }
  }
}

function describe(offer: Offer | undefined, isRaised: boolean): string {
  if (!offer) return t("chooser.loading");
  if (!offer.available) return t("chooser.down");
  return t(isRaised ? "chooser.raised" : "chooser.gives", { balance: offer.startingBalance });
}

function describeFees({ margin, surcharge }: PriceLines): string {
  if (margin && surcharge) return t("chooser.margin_and_surcharge", { margin, surcharge });
  if (margin) return t("chooser.margin", { margin });
  return surcharge ? t("chooser.surcharge", { surcharge }) : "";
}
