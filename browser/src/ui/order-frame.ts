// What the payment and progress pages share: the reference, the state panel, and the notice
// about the connection or a slow network.

import { blockNumber, t } from "../messages.ts";
import { type Delay, DelayWatch } from "../order/delay.ts";
import type { Order } from "../order/order.ts";
import type { Chain } from "../order/rails.ts";
import { describeWait, type State } from "../order/state.ts";
import { type Connection, OrderStream } from "../order/stream.ts";
import { enableCopyButtons } from "./clipboard.ts";
import { announce, element, onAction, setText, show } from "./dom.ts";
import { showRefunds } from "./refunds.ts";

export class OrderFrame {
  private connection: Connection = "live";
  private delay: Delay | null = null;
  private network = "";
  private readonly stream: OrderStream;
  private readonly delayWatch = new DelayWatch((delay) => {
    this.delay = delay;
    this.showNotice();
  });

  constructor(onOrder: (order: Order | null) => void) {
    enableCopyButtons();
    this.stream = new OrderStream(onOrder, (connection) => {
      this.connection = connection;
      this.showNotice();
    });
    onAction("connection-reclaim", () => this.stream.open());
    // A phone drops the socket while its owner is in a wallet app, and may be slow to report it. A
    // page that still asks for money on their return could make them pay twice.
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.connection !== "ended") this.stream.open();
    });
    this.stream.open();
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
    const refunds = order?.refunds ?? [];
    showRefunds(refunds);
    this.network = t(`network.${(order?.detection?.chain ?? "BLURT") as Chain}`);
    this.delayWatch.observe(state.followsChain ? (order?.detection ?? null) : null);
    if (state.isLast && refunds.every(({ status }) => status === "done")) this.stream.end();
  }

  private showNotice(): void {
    const { connection, delay, network } = this;
    let text = "";
    if (connection === "live") text = delay ? t(`delay.${delay}`, { network }) : "";
    else if (connection !== "ended") text = t(`connection.${connection}`);
    if (text !== element("connection-text").textContent) announce(text);
    setText("connection-text", text);
    show("connection", text !== "");
    show("connection-reclaim", connection === "superseded");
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
  setText(
    "finality-blocks",
    t("finality.blocks", { head: blockNumber(head), final: blockNumber(final) }),
  );
}
