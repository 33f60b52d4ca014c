// Sends a held payment back. It takes the backup, so it has a page of its own, on which no
// extension's script runs.

import { apiOf, explain, failedWith } from "../api.ts";
import { makeProof } from "../keys/proof.ts";
import { t } from "../messages.ts";
import { embeddedOrder, pageOf } from "../order/order.ts";
import { BackupReader } from "../ui/backup-reader.ts";
import { element, onAction, setStatus } from "../ui/dom.ts";

export function refundPage(): void {
  const order = embeddedOrder(element("refund"));
  const payment = element("refund").dataset.payment as string;
  // Only a transfer has a sender that may be an exchange.
  const confirmation = document.querySelector<HTMLInputElement>("#refund-confirm");
  // A gift has no keys, so its cookie is enough.
  const reader = order.kind === "gift" ? null : new BackupReader();
  const refuse = (reason: string) => setStatus("reader-status", "bad", reason);

  onAction("refund", async () => {
    if (confirmation && !confirmation.checked) {
      confirmation.focus();
      return refuse(t("refund.unconfirmed"));
    }
    const backup = await reader?.backup();
    if (reader && !backup) return;
    const { refund, refundGift } = apiOf(order);
    const choice = { payment, senderIsNoExchange: confirmation?.checked };
    try {
      const proof = backup && (await makeProof(backup.credentials, payment));
      location.replace(
        pageOf(await (proof ? refund({ ...proof, ...choice }) : refundGift(choice))),
      );
    } catch (error) {
      const isOther = failedWith(error, "invalid_proof");
      refuse(isOther ? t("refund.other_keys", { name: order.username }) : explain(error));
    }
  });
}
