// Orders a gift, and shows its link once it is paid for.

import { api, apiOf, explain, failedWith } from "../api.ts";
import { nameFault, tidyName } from "../keys/account-name.ts";
import { t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf } from "../order/order.ts";
import { goneState, type State } from "../order/state.ts";
import { element, onAction, setStatus, setText, show } from "../ui/dom.ts";
import { OrderFrame } from "../ui/order-frame.ts";
import { drawQr } from "../ui/qr.ts";

const MOODS = { unused: "success", redeemed: "success", revoked: "lapsed" } as const;

export function giftPage(): void {
  const refuse = (reason: string) => setStatus("gift-status", "bad", reason);

  onAction("gift", async () => {
    const name = tidyName(element<HTMLInputElement>("buyer").value);
    const fault = name ? nameFault(name) : null;
    if (fault) return refuse(t(`name.${fault}`));
    try {
      location.assign(pageOf(await api.createGift(name)));
    } catch (error) {
      refuse(
        failedWith(error, "unknown_account") ? t("gift.buyer.unknown", { name }) : explain(error),
      );
    }
  });

  // A receipt link has its secret after the `#`.
  if (location.hash.length <= 1) return;
  api.resumeGift(location.hash.slice(1)).then(
    (order) => location.replace(pageOf(order)),
    (error) =>
      refuse(failedWith(error, "order_not_found") ? t("gift.receipt.unknown") : explain(error)),
  );
}

export function giftLinkPage(): void {
  const first = embeddedOrder(element("order"));
  const frame = new OrderFrame(first, update);
  let isUnused = false;

  function update(order: Order | null): void {
    frame.show(order, giftState(order));
    const wasUnused = isUnused;
    isUnused = order?.gift?.status === "unused";
    if (!isUnused) showLinks(false);
    else if (!wasUnused) void fetchLinks(false);
  }

  async function fetchLinks(renew: boolean): Promise<void> {
    try {
      const { link, receiptLink } = await apiOf(first).giftLinks(renew);
      setText("gift-link", link);
      setText("receipt-link", receiptLink);
      drawQr(link);
      showLinks(isUnused);
      setStatus("link-status", "good", renew ? t("gift.renewed") : "");
    } catch (error) {
      setStatus("link-status", "bad", explain(error));
    }
  }

  onAction("new-link", () => fetchLinks(true));
  update(first);
}

function showLinks(visible: boolean): void {
  show("links", visible);
  show("scan", visible);
  if (!visible) setText("link-status", "");
}

function giftState(order: Order | null): State {
  if (!order?.gift) return goneState();
  const { status, redeemedBy } = order.gift;
  const values = { name: redeemedBy ?? "" };
  return {
    mood: MOODS[status],
    title: t(`gift.${status}.title`, values),
    body: t(`gift.${status}.body`, values),
  };
}
