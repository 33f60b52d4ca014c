// What a page says about an order. Deciding it is pure; `OrderFrame` draws it.

import { roughly, t } from "../messages.ts";
import type { Detection } from "./order.ts";

export interface State {
  mood: "asking" | "working" | "success" | "trouble" | "lapsed";
  title: string;
  body: string;
  needsPerson?: boolean;
  /** New blocks are expected, so their absence is worth a notice. */
  followsChain?: boolean;
  /** The block whose finality the order waits for. */
  awaitedBlock?: number | null;
  /** Nothing can follow this state. */
  isLast?: boolean;
}

export function goneState(): State {
  return { mood: "lapsed", title: t("order.gone.title"), body: t("order.gone.body"), isLast: true };
}

/** Only the server calls something final, so a count that has run out is "confirming". */
export function describeWait(block: number, detection: Detection): string {
  const blocks = block - detection.lastIrreversibleBlock;
  if (blocks <= 0) return t("finality.confirming");
  const count = t(blocks === 1 ? "finality.one" : "finality.many", { blocks });
  const interval = detection.blockIntervalSeconds;
  return interval ? t("finality.timed", { count, wait: roughly(blocks * interval) }) : count;
}
