// Runs the real binary, as built for debugging, on free loopback ports and a folder of its own.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, type TestInfo } from "@playwright/test";

type Command = "demo" | "devnet";

export const BINARY = resolve(process.env.CARGO_TARGET_DIR ?? "target", "debug/gangway");
const BLOCK_MS = "150";

export class Gangway {
  // Port 0 asks for a free one. A restart then asks for the same one again.
  siteUrl = "http://localhost:0";
  nodeUrl = "http://127.0.0.1:0";
  private process: ChildProcess | undefined;
  /** The devnets that run beside `gangway serve`. */
  private readonly chains: ChildProcess[] = [];
  private settings: Record<string, string> = {};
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
      await Promise.all([gangway.kill(), ...gangway.chains.map(kill)]);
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
    if (isDemo) await expect.poll(() => this.isOpen("blurt", "hive", "steem")).toBe(true);
  }

  /** Puts `gangway serve` in the demo's place, with `settings` laid over the demo's own. */
  async serveInstead(settings: Record<string, string>): Promise<void> {
    await this.kill();
    this.settings = settings;
    const from = this.log.length;
    this.process = spawn(BINARY, ["serve"], { env: this.env });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.on("data", (chunk) => {
        this.log += chunk;
      });
    }
    await expect.poll(() => this.log.slice(from)).toContain("Listening");
  }

  /** Serves Join with these `rails` on. Of all that the demo ran, only Blurt's chain is up. */
  async serveRails(rails: string, settings: Record<string, string> = {}): Promise<void> {
    await this.kill();
    await this.resumeChain("Blurt");
    await this.serveInstead({ ...settings, ACTIVATED_PAYMENT_RAILS: rails });
    await expect.poll(() => this.isOpen("blurt")).toBe(true);
  }

  /** Runs a chain of the stopped demo by itself, at the address that it had. */
  async resumeChain(name: "Blurt" | "Hive" | "Steem"): Promise<void> {
    const { port } = new URL(name === "Blurt" ? this.nodeUrl : this.printed(name));
    const options = ["--port", port, "--data", this.data, "--block-ms", BLOCK_MS];
    const chain = spawn(BINARY, ["devnet", "--chain", name.toLowerCase(), ...options], { env: {} });
    this.chains.push(chain);
    await this.addresses(chain);
  }

  /** Runs a command beside the demo, and gives what it prints. */
  async run(...command: string[]): Promise<string> {
    const { stdout } = await promisify(execFile)(BINARY, command, { env: this.env }).catch(
      (error) => Promise.reject(new Error(error.message + error.stdout)),
    );
    return stdout.trim();
  }

  /** Runs SQL on the demo's database, and gives the first value of the first row. */
  async sql(statement: string): Promise<string> {
    const script = `import sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=60) as db: print((db.execute(sys.argv[2]).fetchone() or [""])[0])`;
    const file = join(this.data, "gangway.db");
    const python = process.env.GANGWAY_TEST_PYTHON ?? "python3";
    return (await promisify(execFile)(python, ["-c", script, file, statement])).stdout.trim();
  }

  /** Moves every order's deadline to now, since no test can wait for half an hour. */
  async endOrders(): Promise<void> {
    await this.sql(`UPDATE join_orders SET expires_at = ${Date.now()}`);
    await this.sql(`UPDATE join_obligations SET deadline = ${Date.now()}`);
  }

  /** The link that the demo has printed, which signs its operator in once. */
  get consoleLink(): string {
    return this.printed("Console");
  }

  /** The origin of the demo's node for one of the other two chains. */
  nodeOf(chain: "HIVE" | "STEEM"): string {
    return new URL(this.printed(chain === "HIVE" ? "Hive" : "Steem")).origin;
  }

  private printed(label: string): string {
    return this.log.match(new RegExp(`^ +${label} +(\\S+)$`, "m"))?.[1] ?? "";
  }

  private get env() {
    return { BLURT_ENV_FILE: join(this.data, "demo.env"), ...this.settings };
  }

  kill(): Promise<void> {
    return kill(this.process);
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

  private async isOpen(...rails: string[]): Promise<boolean> {
    const offers = await (await fetch(`${this.siteUrl}/api/payment/capability`)).json();
    return rails.every((rail) => offers[rail].available);
  }
}

async function kill(child: ChildProcess | undefined): Promise<void> {
  if (child?.kill("SIGKILL")) await once(child, "exit");
}
