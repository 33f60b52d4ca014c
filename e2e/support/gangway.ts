// Runs the real binary, as built for debugging, on free loopback ports and a folder of its own.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, type TestInfo } from "@playwright/test";

type Command = "demo" | "devnet";

const BINARY = resolve(process.env.CARGO_TARGET_DIR ?? "target", "debug/gangway");
const BLOCK_MS = "150";

export class Gangway {
  // Port 0 asks for a free one. A restart then asks for the same one again.
  siteUrl = "http://localhost:0";
  nodeUrl = "http://127.0.0.1:0";
  private process: ChildProcess | undefined;
  private log = "";

  private constructor(
    private readonly command: Command,
    private readonly data: string,
  ) {}

  /** The body of a fixture: starts `command`, lends it to the test, and clears up. */
  static async lend(command: Command, use: (gangway: Gangway) => Promise<void>, test: TestInfo) {
    const gangway = new Gangway(command, await mkdtemp(join(tmpdir(), "gangway-e2e-")));
    try {
      await gangway.start();
      await use(gangway);
    } finally {
      await gangway.kill();
      await test.attach("gangway.log", { body: gangway.log });
      await rm(gangway.data, { recursive: true });
    }
  }

  async start(): Promise<void> {
    const [site, node] = [new URL(this.siteUrl).port, new URL(this.nodeUrl).port];
    const isDemo = this.command === "demo";
    const ports = isDemo ? ["--port", site, "--devnet-port", node] : ["--port", node];
    const options = [...ports, "--data", this.data, "--block-ms", BLOCK_MS];
    this.process = spawn(BINARY, [this.command, ...options], { env: {} });
    [this.siteUrl, this.nodeUrl] = await this.addresses(this.process);
    if (isDemo) await expect.poll(() => this.takesPayments()).toBe(true);
  }

  /** Puts `gangway serve` in the demo's place, with `settings` laid over the demo's own. */
  async serveInstead(settings: Record<string, string>): Promise<void> {
    await this.kill();
    const from = this.log.length;
    this.process = spawn(BINARY, ["serve"], { env: { ...this.env, ...settings } });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.on("data", (chunk) => {
        this.log += chunk;
      });
    }
    await expect.poll(() => this.log.slice(from)).toContain("Listening");
  }

  /** Runs a command beside the demo, and gives what it prints. */
  async run(...command: string[]): Promise<string> {
    return (await promisify(execFile)(BINARY, command, { env: this.env })).stdout.trim();
  }

  /** The link that the demo has printed, which signs its operator in once. */
  get consoleLink(): string {
    return this.log.match(/^ +Console +(\S+)$/m)?.[1] ?? "";
  }

  private get env() {
    return { BLURT_ENV_FILE: join(this.data, "demo.env") };
  }

  async kill(): Promise<void> {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Reads the site's and the node's address from what the process prints when it is ready. */
  private addresses(child: ChildProcess): Promise<[string, string]> {
    const from = this.log.length;
    // Log records share the stream, and can fall between these lines.
    const ready = /^The \w+ is at (\S+)\n.*?^ +(?:Devnet +(\S+)\n|Chain id)/ms;
    return new Promise((resolve, reject) => {
      const note = (chunk: Buffer) => {
        this.log += chunk;
        const [, first, node] = this.log.slice(from).match(ready) ?? [];
        if (first) resolve([first, node ?? first]);
      };
      child.stdout?.on("data", note);
      child.stderr?.on("data", note);
      child.on("error", reject);
      child.on("close", () => reject(new Error(`gangway ${this.command} ended:\n${this.log}`)));
    });
  }

  private async takesPayments(): Promise<boolean> {
    const reply = await fetch(`${this.siteUrl}/api/payment/capability`);
    return (await reply.json()).blurt.available;
  }
}
