// The order's live updates. The socket only listens, and each message is the whole order, so
// reconnecting needs no catching up.

import type { Order } from "./order.ts";

export type Connection = "live" | "reconnecting" | "lost" | "superseded" | "ended";

const SUPERSEDED = 4001;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 15_000;
const FAILURES_UNTIL_LOST = 5;

export class OrderStream {
  private socket: WebSocket | undefined;
  private retry: number | undefined;
  private failures = 0;

  constructor(
    private readonly reference: string,
    private readonly onOrder: (order: Order | null) => void,
    private readonly onConnection: (connection: Connection) => void,
  ) {}

  open(): void {
    this.close();
    const origin = location.origin.replace("http", "ws");
    this.socket = new WebSocket(`${origin}/api/orders/current/stream?order=${this.reference}`);
    this.socket.onmessage = ({ data }) => {
      this.failures = 0;
      this.onConnection("live");
      this.onOrder(JSON.parse(data).order);
    };
    this.socket.onclose = ({ code }) => {
      // Reconnecting would take the stream back from the other tab, which would take it back again.
      if (code === SUPERSEDED) this.onConnection("superseded");
      else this.retryLater();
    };
  }

  end(): void {
    this.close();
    this.onConnection("ended");
  }

  private retryLater(): void {
    const pause = Math.min(FIRST_RETRY_MS * 2 ** this.failures, LONGEST_RETRY_MS);
    this.failures += 1;
    this.onConnection(this.failures < FAILURES_UNTIL_LOST ? "reconnecting" : "lost");
    // Jitter keeps every browser from returning to a restarted server at the same moment.
    this.retry = window.setTimeout(() => this.open(), pause * (0.5 + Math.random() / 2));
  }

  private close(): void {
    clearTimeout(this.retry);
    if (!this.socket) return;
    this.socket.onclose = null;
    this.socket.close();
  }
}
