import { formatAmount, t } from "../messages.ts";
import { hasReceived, type Operation, type Order, type Provisioning } from "./order.ts";
import { describeWait, needsPerson, refundedState, type State } from "./state.ts";

export interface ProgressState extends State {
  /** The account exists and is final, even if another step failed. */
  accountReady?: boolean;
}

export interface Stage {
  name: "payment" | Operation["kind"];
  mark: "waiting" | "working" | "included" | "final" | "skipped" | "halted" | "incident";
  facts: string[];
  transactionId: string | null;
}

type Wording =
  | "creating"
  | "renaming"
  | "complete_renamed"
  | "funds"
  | "referral"
  | "securing"
  | "complete"
  | "no_referral";

export function progressState(order: Order, provisioning: Provisioning): ProgressState {
  const name = order.username;
  const words = (wording: Wording) => ({
    title: t(`progress.${wording}.title`, { name }),
    body: t(`progress.${wording}.body`, { name }),
  });
  const [account, , referral] = provisioning.operations;
  const finished = { accountReady: true };

  switch (provisioning.status) {
    case "creating_account": {
      if (order.kind !== "account") return sponsoredState(name, provisioning);
      if (provisioning.waitingForFunds)
        return { ...words("funds"), mood: "lapsed", needsPerson: true };
      const isWaiting = order.renamed && account?.status === "pending";
      return { ...words(isWaiting ? "renaming" : "creating"), mood: "working", followsChain: true };
    }
    case "finalizing":
      return {
        ...words(referral && isUnderWay(referral) ? "referral" : "securing"),
        mood: "working",
        followsChain: true,
        awaitedBlock: lastIncludedBlock(provisioning),
      };
    case "complete":
      return {
        ...words(order.renamed ? "complete_renamed" : "complete"),
        ...finished,
        mood: "success",
      };
    case "complete_with_incident":
      // The account and its balance share a transaction, so only the referral can fail alone.
      return { ...words("no_referral"), ...finished, mood: "success" };
    case "needs_intervention": {
      const title = t("progress.failed.title", { name });
      if (order.canRename) return { title, body: t("progress.failed.rename"), mood: "trouble" };
      const incident = account?.incident;
      if (order.kind !== "account") {
        const body = t(`invite.failed.${incident === "name_taken" ? incident : "other"}`);
        return { title, body, mood: "trouble" };
      }
      const cause = incident === "name_taken" || incident === "fee_unpayable" ? incident : "other";
      const body = t(`progress.failed.${cause}`);
      return (
        refundedState(order) ?? { title, body, mood: "trouble", needsPerson: needsPerson(order) }
      );
    }
  }
}

/** The usual words speak of a payment, and this order has none. */
function sponsoredState(name: string, { waitingForFunds }: Provisioning): ProgressState {
  const title = t(`progress.${waitingForFunds ? "funds" : "creating"}.title`, { name });
  return waitingForFunds
    ? { title, body: t("invite.funds", { name }), mood: "lapsed", needsPerson: true }
    : { title, body: t("invite.creating"), mood: "working", followsChain: true };
}

/** Why the starting balance is not the one that was quoted, if the network's fee has changed. */
export function feeChange({ payment }: Order, { operations }: Provisioning): string {
  const [quoted, fee] = [payment?.fee, operations[0]?.amount];
  return quoted && fee && quoted !== fee ? t("progress.fee_changed", { quoted, fee }) : "";
}

export function stages(order: Order, provisioning: Provisioning): Stage[] {
  const { payment, detection, referrer } = order;
  const inBlock = (block?: number | null) => (block ? t("stage.block", { block }) : null);
  const received = payment && hasReceived(order) ? formatAmount(payment.received) : null;
  const paid: Stage = {
    name: "payment",
    mark: "final",
    facts: present(received, inBlock(detection?.foundBlock)),
    transactionId: detection?.transactionId ?? null,
  };
  const operations = provisioning.operations.map((operation): Stage => {
    const { kind, amount, block, transactionId = null } = operation;
    const mark = markOf(operation, provisioning);
    const happens = mark !== "incident" && mark !== "halted" && mark !== "skipped";
    const sum =
      amount && (kind === "account_create" ? t("stage.fee", { amount }) : formatAmount(amount));
    const wait = mark === "included" && block && detection ? describeWait(block, detection) : null;
    const by = kind === "referral" && referrer ? t("referral.by", { name: referrer }) : null;
    const facts = happens ? present(sum, by, inBlock(block), wait) : [];
    return { name: kind, mark, facts, transactionId };
  });
  return [paid, ...operations];
}

function markOf({ status }: Operation, provisioning: Provisioning): Stage["mark"] {
  const failed = provisioning.status === "needs_intervention";
  switch (status) {
    case "pending":
      return failed ? "halted" : "waiting";
    case "broadcast_pending":
    case "broadcast":
      return "working";
    case "confirmed":
      return "final";
    case "not_required":
      return failed ? "halted" : "skipped";
    case "included":
    case "incident":
      return status;
  }
}

function isUnderWay({ status }: Operation): boolean {
  return ["pending", "broadcast_pending", "broadcast"].includes(status);
}

/** The slowest operation decides the wait. */
function lastIncludedBlock({ operations }: Provisioning): number | null {
  const included = operations.filter(({ status }) => status === "included");
  return Math.max(0, ...included.map(({ block }) => block ?? 0)) || null;
}

function present(...facts: (string | null | undefined)[]): string[] {
  return facts.filter((fact) => typeof fact === "string");
}
