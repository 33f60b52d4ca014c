// Shows the account being created. It only watches: the work goes on without this page.

import { t } from "../messages.ts";
import { embeddedOrder, type Order } from "../order/order.ts";
import {
  feeChange,
  type ProgressState,
  progressState,
  type Stage,
  stages,
} from "../order/progress-state.ts";
import { goneState } from "../order/state.ts";
import { enableRemoval } from "../ui/delegation.ts";
import { element, setText, show } from "../ui/dom.ts";
import { OrderFrame } from "../ui/order-frame.ts";

export function progressPage(): void {
  const first = embeddedOrder(element("order"));
  const frame = new OrderFrame(first, update);

  function update(order: Order | null): void {
    let state: ProgressState = goneState();
    if (order?.provisioning) {
      state = progressState(order, order.provisioning);
      stages(order, order.provisioning).forEach(showStage);
      setText("fee-change", feeChange(order, order.provisioning));
    } else if (order) {
      frame.leaveFor(order);
      return;
    }
    frame.show(order, state);
    const hasStopped = order?.provisioning?.status === "needs_intervention";
    show("leave", order !== null && !state.accountReady && !hasStopped);
    show("invited-again", hasStopped && order?.kind === "invited");
    show("rename", order?.canRename === true);
    show("next", state.accountReady === true);
    if (order && state.accountReady && element("delegation-offer").hidden) {
      show("delegation-offer", true);
      enableRemoval(order.username);
    }
  }

  show("stage-payment", first.kind === "account");
  update(first);
}

function showStage({ name, mark, facts, transactionId }: Stage): void {
  element(`stage-${name}`).dataset.mark = mark;
  setText(`stage-${name}-mark`, t(`stage.${mark}`));
  setText(`stage-${name}-facts`, facts.join("\n"));
  setText(`id-${name}`, transactionId ?? "");
  show(`id-${name}-row`, transactionId !== null);
}
