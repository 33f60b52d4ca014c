// Payment through a Keychain-style extension. Its "success" is only a hint for the page: the
// server alone decides what was paid.

import { nameFault, tidyName } from "../keys/account-name.ts";
import { t } from "../messages.ts";
import { splitAmount, type Transfer } from "../order/order.ts";
import type { Chain } from "../order/rails.ts";
import { element, onAction, setStatus, type Tone } from "./dom.ts";

interface Keychain {
  requestTransfer?(
    payer: string,
    to: string,
    amount: string,
    memo: string,
    currency: string,
    answer: (reply: { success: boolean }) => void,
    enforcePayer: boolean,
    node: string | undefined,
  ): void;
}

declare global {
  interface Window {
    blurt_keychain?: Keychain;
    hive_keychain?: Keychain;
    steem_keychain?: Keychain;
  }
}

const KEYCHAINS = {
  BLURT: "blurt_keychain",
  HIVE: "hive_keychain",
  STEEM: "steem_keychain",
} as const;

export function enableWallet(due: () => Transfer | null): void {
  const say = (tone: Tone, text: string) => setStatus("wallet-status", tone, text);
  const nodes: Partial<Record<Chain, string[]>> = JSON.parse(
    element("wallet").dataset.nodes ?? "{}",
  );
  let attempts = 0;

  // The form does not wait for the answer, as a wallet whose window is closed may never give one.
  onAction("wallet", () => {
    const transfer = due();
    if (!transfer) return;
    const { figure, symbol } = splitAmount(transfer.amount);
    const chain = symbol as Chain;
    // WhaleVault defines this some time after the page has loaded.
    const wallet = window[KEYCHAINS[chain]];
    if (!wallet?.requestTransfer) return say("bad", t(`wallet.missing.${chain}`));
    const payer = tidyName(element<HTMLInputElement>("wallet-payer").value);
    const fault = nameFault(payer);
    if (fault) return say("bad", t(`name.${fault}`));

    say("neutral", t("wallet.waiting"));
    // A failure does not say whether the node was at fault, so each attempt takes the next one.
    // With no node, the wallet uses its own.
    const offered = nodes[chain] ?? [];
    const node = offered[attempts++ % offered.length];
    const report = ({ success }: { success: boolean }) =>
      success ? say("good", t("wallet.sent")) : say("bad", t("wallet.declined"));
    wallet.requestTransfer(payer, transfer.to, figure, transfer.memo, symbol, report, false, node);
  });
}
