// Notices when blocks stop coming. It only shows a notice: it makes no request, and does not
// change the order's state.

import type { Detection } from "./order.ts";

export type Delay = "slight" | "long" | "severe";

const SILENT_BLOCKS: [Delay, number][] = [
  ["slight", 3],
  ["long", 6],
  ["severe", 10],
];

export class DelayWatch {
  private position = "";
  private timers: number[] = [];

  constructor(private readonly report: (delay: Delay | null) => void) {}

  /** Takes the chain's position from each update, or null when no block is awaited. */
  observe(detection: Detection | null): void {
    const interval = detection?.blockIntervalSeconds;
    const position = [detection?.headBlock, detection?.lastIrreversibleBlock, interval].join();
    if (position === this.position) return;
    this.position = position;
    for (const timer of this.timers.splice(0)) clearTimeout(timer);
    this.report(null);
    if (!interval) return;
    this.timers = SILENT_BLOCKS.map(([delay, blocks]) =>
      window.setTimeout(() => this.report(delay), blocks * interval * 1000),
    );
  }
}
