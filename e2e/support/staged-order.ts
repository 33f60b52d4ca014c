// Shows the server's real pages with an order of the test's choosing, for states that a healthy
// devnet does not reach. The test plays the server's end of the socket.

import { expect, type Page, type WebSocketRoute } from "@playwright/test";
import { type Order, pageOf } from "../../browser/src/order/order.ts";

export class StagedOrder {
  readonly sockets: WebSocketRoute[] = [];
  /** While set, each new socket is closed unanswered. */
  offline = false;

  private constructor(
    private readonly page: Page,
    /** What the next page load or new socket is given. */
    public order: Order,
  ) {}

  /** The browser must hold a real order that belongs on the same page as `order`. */
  static async open(page: Page, order: Order): Promise<StagedOrder> {
    const staged = new StagedOrder(page, order);
    const [path] = pageOf(order).split("?");
    await page.route(
      ({ pathname }) => pathname === path,
      async (route) => {
        // Without its query, the address gives the page of the real order.
        const response = await route.fetch({ url: route.request().url().split("?")[0] });
        const attribute = `data-order='${JSON.stringify(staged.order)}'`;
        const body = (await response.text()).replace(/data-order="[^"]*"/, attribute);
        await route.fulfill({ response, body });
      },
    );
    await page.route(/\/api\/orders\/current\?/, (route) =>
      route.fulfill({ json: { order: staged.order }, headers: { date: new Date().toUTCString() } }),
    );
    await page.routeWebSocket(/\/api\/orders\/current\/stream/, async (socket) => {
      staged.sockets.push(socket);
      if (staged.offline) await socket.close({ code: 1001 });
      else staged.push(staged.order);
    });
    await staged.load(order);
    return staged;
  }

  async load(order: Order): Promise<void> {
    this.order = order;
    await this.page.goto(pageOf(order));
  }

  push(order: Order | null): void {
    this.order = order ?? this.order;
    this.sockets.at(-1)?.send(JSON.stringify({ version: 1, sequence: 1, order }));
  }

  connected(times = 1): Promise<void> {
    return expect.poll(() => this.sockets.length).toBe(times);
  }

  async close(code: number): Promise<void> {
    await this.sockets.at(-1)?.close({ code });
  }
}
