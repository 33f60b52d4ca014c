// Sends a held payment back. It takes the backup, so it has a page of its own, on which no
// extension's script runs.

import { apiOf, explain, failedWith } from "../api.ts";
import { makeProof } from "../keys/proof.ts";
import { t } from "../messages.ts";
import { embeddedOrder, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { element, onAction } from "../ui/dom.ts";

export function refundPage(): void {
  const order = embeddedOrder(element("refund"));
  const payment = element("refund").dataset.payment as string;
  // Only a transfer has a sender that may be an exchange.
  const confirmation = document.querySelector<HTMLInputElement>("#refund-confirm");
  const reader = new BackupReader();

  onAction("refund", async () => {
    if (confirmation && !confirmation.checked) {
      confirmation.focus();
      return reader.refuse(t("refund.unconfirmed"));
    }
    const backup = await reader.backup();
    if (!backup) return;
    try {
      const proof = await makeProof(backup.credentials, payment);
      const request = { ...proof, payment, senderIsNoExchange: confirmation?.checked };
      location.replace(pageOf(await apiOf(order).refund(request)));
    } catch (error) {
      const isOther = failedWith(error, "invalid_proof");
      reader.refuse(isOther ? t("refund.other_keys", { name: order.username }) : explain(error));
    }
  });
}
