// The ways to pay, and the links by which a chain's wallets take a payment request.

import { utf8ToBytes } from "@noble/hashes/utils.js";
import { base64url } from "@scure/base";
import type { Schemas } from "../schema.ts";
import type { Transfer } from "./order.ts";

const CHAINS = ["BLURT", "HIVE", "STEEM"] as const;

export type Rail = Schemas["Rail"];
export type Chain = (typeof CHAINS)[number];
/** A rail that is paid on a provider's own page. */
export type Provider = Exclude<Rail, Chain>;

export function isChain(rail: Rail): rail is Chain {
  return CHAINS.some((chain) => chain === rail);
}

/** `from` is left out, so that the wallet fills it in. No Blurt wallet is known to read a link. */
export function walletLink(chain: Chain, { to, amount, memo }: Transfer): string | null {
  if (chain === "BLURT") return null;
  const operation = utf8ToBytes(JSON.stringify(["transfer", { to, amount, memo }]));
  return `${chain.toLowerCase()}://sign/op/${base64url.encode(operation).replaceAll("=", ".")}`;
}

export function hivesignerLink({ to, amount, memo }: Transfer): string {
  // A form's encoding writes a space as a plus.
  const query = String(new URLSearchParams({ to, amount, memo })).replaceAll("+", "%20");
  return `https://hivesigner.com/sign/transfer?${query}`;
}
