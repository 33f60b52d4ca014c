// The list of refunds, on both of an order's pages.

import { t } from "../messages.ts";
import type { Refund } from "../order/order.ts";
import { isChain } from "../order/rails.ts";
import { element, show } from "./dom.ts";

let shown = "[]";

export function showRefunds(refunds: Refund[]): void {
  // Drawing it again would take the keyboard's focus from a link.
  if (JSON.stringify(refunds) === shown) return;
  shown = JSON.stringify(refunds);
  show("refunds", refunds.length > 0);
  element("refund-list").replaceChildren(...refunds.map(item));
}

function item(refund: Refund): HTMLElement {
  const row = document.createElement("li");
  row.append(describe(refund));
  if (refund.claimUrl) {
    const link = { href: refund.claimUrl, rel: "noreferrer", className: "button primary" };
    row.append(Object.assign(document.createElement("a"), link, { text: t("refund.claim") }));
  }
  return row;
}

function describe({ rail, amount, status, to, claimUrl }: Refund): string {
  if (status === "pending") return t("refund.pending", { amount });
  if (claimUrl) return t("refund.claimable", { amount });
  if (to) return t("refund.sent_to", { amount, name: to });
  return t(isChain(rail) ? "refund.sent" : "refund.by_provider", { amount });
}
