// An order in each state that the server can report, including those that a healthy chain never
// reaches.

import type {
  Detection,
  Operation,
  Order,
  Payment,
  Provisioning,
  Receipt,
  Refund,
} from "../src/order/order.ts";

const reference = "5be07c41d9a2f6830b7e4c19";

const payment: Payment = {
  rail: "BLURT",
  to: "join",
  checkoutUrl: null,
  amount: "300.000 BLURT",
  memo: reference,
  fee: "100.000 BLURT",
  startingBalance: "200.000 BLURT",
  received: "0.000 BLURT",
  remaining: "300.000 BLURT",
};

export const detection: Detection = {
  chain: "BLURT",
  headBlock: 54_000_020,
  lastIrreversibleBlock: 54_000_002,
  blockIntervalSeconds: 3,
  foundBlock: null,
  transactionId: null,
};

const found = { ...detection, foundBlock: 54_000_012, transactionId: "9c1f".repeat(10) };

const open: Order = {
  reference,
  kind: "account",
  // As long and as wide as a name can be.
  username: "wwwwwwwwwwwwwwww",
  createdAt: new Date().toISOString(),
  expiresAt: new Date(Date.now() + 6 * 3600_000).toISOString(),
  status: "awaiting_payment",
  review: null,
  finalizing: false,
  payment,
  detection,
  provisioning: null,
  canRename: false,
  refunds: [],
  payments: [],
  dust: [],
  moreDust: false,
  arriving: false,
  checking: false,
  nameTaken: false,
  renamed: false,
  canRenew: false,
  otherOrders: [],
};

const ended: Order = { ...open, status: "expired", canRenew: true };

function receipt(outcome: Receipt["outcome"], more: Partial<Receipt> = {}): Receipt {
  const { rail, amount } = payment;
  const recordedAt = open.createdAt;
  return { id: outcome, rail, amount, from: "bob", recordedAt, outcome, canUse: false, ...more };
}

const refundOffer = { amount: "299.900 BLURT", fee: "0.100 BLURT", to: "bob" };

const byCard: Payment = {
  ...payment,
  rail: "CARD",
  to: null,
  checkoutUrl: "https://checkout.example/pay",
  amount: "0.60 USD",
  received: "0.00 USD",
  remaining: "0.60 USD",
};
const atProvider: Order = { ...open, payment: byCard, detection: null };

const refund: Refund = {
  rail: "BLURT",
  amount: "300.000 BLURT",
  status: "done",
  to: "bob",
  claimUrl: null,
};

const refunds: Refund[] = [
  { ...refund, status: "pending" },
  { ...refund, rail: "CARD", amount: "0.60 USD", to: null },
  { ...refund, rail: "LIGHTNING", amount: "0.60 USD", to: null, claimUrl: "https://a.example" },
];

export const unsettled = {
  open,
  short: {
    ...open,
    payment: { ...payment, received: "120.000 BLURT", remaining: "180.000 BLURT" },
  },
  observed: { ...open, status: "payment_observed", detection: found },
  closing: { ...open, finalizing: true },
  expired: ended,
  checking: { ...ended, checking: true },
  unchecked: { ...ended, finalizing: true },
  nameTaken: { ...ended, withdrawal: "name_taken", nameTaken: true, canRenew: false },
  displaced: { ...ended, withdrawal: "displaced", finalizing: true },
  noRoom: { ...ended, status: "payment_recorded", payments: [receipt("no_room")] },
  late: {
    ...ended,
    status: "payment_recorded",
    payments: [receipt("late", { canUse: true, refundOffer })],
  },
  unusable: { ...ended, payments: [receipt("recurrent"), receipt("dismissed")] },
  underpaid: {
    ...open,
    status: "manual_review",
    review: "underpaid",
    payment: { ...payment, received: "120.000 BLURT", remaining: "180.000 BLURT" },
  },
  overpaid: {
    ...open,
    status: "manual_review",
    review: "overpaid",
    payment: { ...payment, received: "900.000 BLURT", excess: "600.000 BLURT" },
    payments: [receipt("overpaid", { amount: "900.000 BLURT", refundOffer })],
  },
  wrongAsset: { ...open, status: "manual_review", review: "wrong_asset" },
  checkout: atProvider,
  pending: { ...atProvider, status: "payment_observed" },
  closed: { ...atProvider, payment: { ...byCard, checkoutUrl: null } },
  refunded: {
    ...open,
    status: "manual_review",
    review: "overpaid",
    refunds,
    payments: refunds.map((refund) => receipt("refunded", { refund })),
  },
} satisfies Record<string, Order>;

type Outcome = Exclude<Operation["status"], "incident"> | NonNullable<Operation["incident"]>;

function operation(kind: Operation["kind"], outcome: Outcome, block: number): Operation {
  const amounts = { account_create: payment.fee, transfer: payment.startingBalance };
  const amount = kind === "referral" ? null : amounts[kind];
  const idle = { kind, amount, incident: null, transactionId: null, block: null };
  switch (outcome) {
    case "fee_unpayable":
    case "attempts_exhausted":
    case "name_taken":
    case "already_spent":
    case "referral_window_missed":
      return { ...idle, status: "incident", incident: outcome };
    case "included":
    case "confirmed":
      return { ...idle, status: outcome, block, transactionId: "e47b".repeat(10) };
    default:
      return { ...idle, status: outcome };
  }
}

function settledOrder(
  status: Provisioning["status"],
  [account, transfer, referral]: [Outcome, Outcome, Outcome],
  waitingForFunds = false,
): Order & { provisioning: Provisioning } {
  const operations: Provisioning["operations"] = [
    operation("account_create", account, 54_000_010),
    operation("transfer", transfer, 54_000_010),
    operation("referral", referral, 54_000_012),
  ];
  return {
    ...open,
    status: "settled",
    payment: { ...payment, received: payment.amount, remaining: "0.000 BLURT" },
    detection: { ...found, foundBlock: 53_999_990 },
    provisioning: { status, waitingForFunds, operations },
  };
}

const nameTaken = settledOrder("needs_intervention", ["name_taken", "name_taken", "not_required"]);

const securing = settledOrder("finalizing", ["included", "included", "included"]);
const feeChanged = structuredClone(securing);
Object.assign(feeChanged.provisioning.operations[0] ?? {}, { amount: "120.000 BLURT" });

export const settled = {
  creating: settledOrder("creating_account", ["broadcast", "broadcast", "pending"]),
  waitingForFunds: settledOrder("creating_account", ["pending", "pending", "pending"], true),
  referring: settledOrder("finalizing", ["included", "included", "broadcast"]),
  securing,
  complete: settledOrder("complete", ["confirmed", "confirmed", "confirmed"]),
  completeUnreferred: settledOrder("complete", ["confirmed", "confirmed", "not_required"]),
  referralMissed: settledOrder("complete_with_incident", [
    "confirmed",
    "confirmed",
    "referral_window_missed",
  ]),
  renaming: {
    ...settledOrder("creating_account", ["pending", "pending", "pending"]),
    renamed: true,
  },
  feeChanged,
  paidTwice: {
    ...securing,
    payments: [receipt("used"), receipt("repeated", { refundOffer })],
    dust: [{ count: 1000, amount: "1.000 BLURT" }],
    moreDust: true,
    arriving: true,
  },
  nameTaken,
  renamable: { ...nameTaken, canRename: true },
  givenBack: {
    ...nameTaken,
    payment,
    refunds: [refund],
    payments: [receipt("refunded", { refund })],
  },
  feeRose: settledOrder("needs_intervention", ["fee_unpayable", "fee_unpayable", "not_required"]),
  refused: settledOrder("needs_intervention", [
    "attempts_exhausted",
    "attempts_exhausted",
    "pending",
  ]),
};
