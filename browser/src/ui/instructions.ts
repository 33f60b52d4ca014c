// What to send on a chain, in every form that its wallets take.

import { formatAmount, t } from "../messages.ts";
import { splitAmount, type Transfer } from "../order/order.ts";
import { type Chain, hivesignerLink, walletLink } from "../order/rails.ts";
import { element, setText, show } from "./dom.ts";
import { drawQr } from "./qr.ts";

declare global {
  interface DocumentEventMap {
    /** Tells extension scripts what is due now, or null when nothing should be sent. */
    "join:due": CustomEvent<Transfer | null>;
  }
}

export function showInstructions(due: Transfer | null): void {
  show("instructions", due !== null);
  show("scan", due !== null);
  document.dispatchEvent(new CustomEvent("join:due", { detail: due }));
  if (!due) return;
  const { figure, symbol } = splitAmount(due.amount);
  const chain = symbol as Chain;
  setText("pay-to", due.to);
  setText("pay-amount", due.amount);
  // A wallet's amount field takes the figure alone.
  element("pay-amount").dataset.value = figure;
  show("pay-point", !formatAmount("0.5 BLURT").includes("."));
  setText("pay-memo", due.memo);
  setText("pay-note", t(`pay.note.${chain}`));
  setText("wallet-status", "");

  const link = walletLink(chain, due);
  offerLink("wallet-link", link);
  offerLink("wallet-hivesigner", chain === "HIVE" ? hivesignerLink(due) : null);
  show("wallet-links", link !== null);
  setText("qr-body", t(`pay.qr.${chain}`));
  element("qr").setAttribute("aria-label", t(link ? "pay.qr.link_label" : "pay.qr.label"));
  element("qr").classList.toggle("dense", link !== null);
  drawQr(link ?? due.to);
}

function offerLink(id: string, href: string | null): void {
  show(id, href !== null);
  if (href) element<HTMLAnchorElement>(id).href = href;
}
