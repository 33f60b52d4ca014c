// Shows the account being created. It only watches: the work goes on without this page.

import { t } from "../messages.ts";
import { embeddedOrder, type Order, pageOf } from "../order/order.ts";
import { type ProgressState, progressState, type Stage, stages } from "../order/progress-state.ts";
import { goneState } from "../order/state.ts";
import { element, setText, show } from "../ui/dom.ts";
import { OrderFrame } from "../ui/order-frame.ts";

export function progressPage(): void {
  const frame = new OrderFrame(update);

  function update(order: Order | null): void {
    let state: ProgressState = goneState();
    if (order?.provisioning) {
      state = progressState(order, order.provisioning);
      stages(order, order.provisioning).forEach(showStage);
    } else if (order) {
      location.replace(pageOf(order));
      return;
    }
    frame.show(order, state);
    show("leave", !state.isLast && order?.provisioning?.status !== "needs_intervention");
    show("rename", order?.canRename === true);
    show("next", state.accountReady === true);
  }

  update(embeddedOrder(element("order")));
}

function showStage({ name, mark, facts, transactionId }: Stage): void {
  element(`stage-${name}`).dataset.mark = mark;
  setText(`stage-${name}-mark`, t(`stage.${mark}`));
  setText(`stage-${name}-facts`, facts.join("\n"));
  setText(`id-${name}`, transactionId ?? "");
  show(`id-${name}-row`, transactionId !== null);
}
