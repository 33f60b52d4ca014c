// The demo's label and pay button. It reaches the payment page as any extension script does, through the
// `#payment-extensions` slot and the `join:due` event, so Join knows nothing of it.

import type { Transfer } from "./order/order.ts";
import { create, element, onAction, setStatus } from "./ui/dom.ts";

element("order").prepend(
  create(
    "p",
    { class: "notice wide", "data-tone": "warning" },
    create("strong", {}, "Demo."),
    " The chains run on your computer, and Stripe, PayPal and BTCPay are stand-ins. It is all play money.",
  ),
);

const button = create("button", { id: "demo-pay", class: "button primary" }, "Pay from alice");
element("payment-extensions").append(
  create(
    "div",
    { class: "notice stack" },
    create("p", {}, "Pay with this button. A real wallet would send real coins to a stranger."),
    button,
    create("p", { id: "demo-status", class: "status", role: "status" }),
  ),
);

let due: Transfer | null = null;
document.addEventListener("join:due", ({ detail }) => {
  due = detail;
  setStatus("demo-status", "neutral", "");
});

onAction("demo-pay", async () => {
  const transfer = due;
  if (!transfer) return;
  const headers = { "Content-Type": "application/json" };
  const request = fetch("/demo/pay", { method: "POST", headers, body: JSON.stringify(transfer) });
  const response = await request.catch(() => null);
  if (due !== transfer) return;
  if (response?.ok) {
    // A second click before the next block would pay twice.
    due = null;
    setStatus("demo-status", "good", `alice sent ${transfer.amount}.`);
  } else {
    setStatus("demo-status", "bad", "alice could not pay. Is the demo still running?");
  }
});
