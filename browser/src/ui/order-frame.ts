// What the payment and progress pages share: the reference, the state panel, the payments, and the
// notice about the connection or a slow network.

import { apiOf, explain } from "../api.ts";
import { t } from "../messages.ts";
import { type Delay, DelayWatch } from "../order/delay.ts";
import { holdsMoney, needsNewOrder, type Order, pageOf } from "../order/order.ts";
import type { Chain } from "../order/rails.ts";
import { describeWait, type State } from "../order/state.ts";
import { type Connection, OrderStream } from "../order/stream.ts";
import { enableCopyButtons } from "./clipboard.ts";
import { announce, element, onAction, setStatus, setText, show } from "./dom.ts";
import { enableRequests, showHelp } from "./help.ts";
import { Statement } from "./statement.ts";

export class OrderFrame {
  private connection: Connection = "live";
  private delay: Delay | null = null;
  private network = "";
  private isAsking = false;
  private isWaiting = true;
  private isGone = false;
  private isLeaving = false;
  private readonly stream: OrderStream;
  private readonly statement: Statement;
  private readonly delayWatch = new DelayWatch((delay) => {
    this.delay = delay;
    this.showNotice();
  });

  constructor(order: Order, onOrder: (order: Order | null) => void) {
    // A reload must show this order, even if another tab has opened a newer one since.
    const address = new URL(location.href);
    address.searchParams.set("order", order.reference);
    history.replaceState(null, "", address);

    enableCopyButtons();
    enableRequests(order, onOrder);
    onAction("renew", () => renew(order));
    this.statement = new Statement(onOrder);
    this.stream = new OrderStream(order.reference, onOrder, (connection) => {
      this.connection = connection;
      this.showNotice();
    });
    onAction("connection-reclaim", () => this.stream.open());
    // A phone drops the socket while its owner is in a wallet app, and may be slow to report it. A
    // page that still asks for money on their return could make them pay twice.
    document.addEventListener("visibilitychange", () => {
      if (this.isGone) return;
      if (!document.hidden) this.stream.open();
      // The server looks for payments while a stream is open, so a forgotten tab closes its own.
      else if (!this.isWaiting) this.stream.end();
    });
    this.stream.open();
  }

  /** Goes to the page for `order`. Each further try would restart the load, at every block. */
  leaveFor(order: Order): void {
    if (!this.isLeaving) location.replace(pageOf(order));
    this.isLeaving = true;
  }

  show(order: Order | null, state: State): void {
    if (order) setText("reference", order.reference);
    element("state").dataset.mood = state.mood;
    setText("state-title", state.title);
    setText("state-body", state.body);
    document.title = `${state.title} · ${t("site.name")}`;
    show("support", state.needsPerson === true);
    show("recover", order === null);
    showFinality(order, state);
    if (order) this.statement.show(order);
    showHelp(order, state);
    showRenewal(order, state);
    this.isAsking = state.mood === "asking";
    this.isWaiting = this.isAsking || state.mood === "working";
    this.isGone = order === null;
    this.network = t(`network.${(order?.detection?.chain ?? "BLURT") as Chain}`);
    this.delayWatch.observe(state.followsChain ? (order?.detection ?? null) : null);
    if (this.isGone) this.stream.end();
  }

  private showNotice(): void {
    const { connection, delay, network } = this;
    // Someone who has still to pay must not read that there is nothing to do.
    const cause = this.isAsking && delay !== "slight" ? "unpaid" : delay;
    let text = "";
    if (connection === "live") text = delay && cause ? t(`delay.${cause}`, { network }) : "";
    else if (connection !== "ended") text = t(`connection.${connection}`);
    if (text !== element("connection-text").textContent) announce(text);
    setText("connection-text", text);
    show("connection", text !== "");
    show("connection-reclaim", connection === "superseded");
  }
}

function showRenewal(order: Order | null, { mood, offersRenewal }: State): void {
  const hasEnded = mood === "lapsed" || mood === "trouble";
  show("renewal", (hasEnded || offersRenewal === true) && order !== null && needsNewOrder(order));
  element("renew").classList.toggle("primary", order !== null && !holdsMoney(order));
  setText("renew", t(order && holdsMoney(order) ? "renew.pay_again" : "renew.submit"));
  const hasLostName = order?.kind === "account" && order.nameTaken && !order.canRename;
  show("other-name", hasEnded && hasLostName);
}

async function renew(order: Order): Promise<void> {
  try {
    location.assign(pageOf(await apiOf(order).renew()));
  } catch (error) {
    setStatus("renew-status", "bad", explain(error));
  }
}

function showFinality(order: Order | null, { awaitedBlock }: State): void {
  const detection = order?.detection;
  show("finality", Boolean(detection && awaitedBlock));
  if (!detection || !awaitedBlock) return;
  const { headBlock: head, lastIrreversibleBlock: final } = detection;
  const bar = element<HTMLProgressElement>("finality-bar");
  // A block is final once the last irreversible block, which trails the head, has reached it.
  bar.max = Math.max(1, head - final);
  bar.value = head - awaitedBlock;
  setText("finality-wait", describeWait(awaitedBlock, detection));
  setText("finality-blocks", t("finality.blocks", { head, final }));
}
