// A real SMTP server on loopback: the aiosmtpd script that the Rust tests use too.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const SCRIPT = "crates/core/src/testing/smtp_server.py";

interface Mail {
  recipients: string[];
  headers: { subject: string; from: string };
  text: string;
  html: string;
}

export class Inbox {
  private constructor(
    readonly url: string,
    private readonly lines: AsyncIterator<string>,
  ) {}

  static async lend(use: (inbox: Inbox) => Promise<void>): Promise<void> {
    const server = spawn(process.env.GANGWAY_TEST_PYTHON ?? "python3", [SCRIPT]);
    try {
      const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
      const { value: port } = await lines.next();
      if (!port) throw new Error("install aiosmtpd for python3 or GANGWAY_TEST_PYTHON");
      await use(new Inbox(`smtp://127.0.0.1:${port}`, lines));
    } finally {
      server.kill();
    }
  }

  /** Waits for a mail whose subject starts so, and passes over the others. */
  async receive(subject: string): Promise<Mail> {
    for (;;) {
      const mail: Mail = JSON.parse((await this.lines.next()).value);
      if (mail.headers.subject.startsWith(subject)) return mail;
    }
  }
}

export function linkIn(mail: Mail): string {
  const [link] = mail.text.match(/http\S+token=[\w-]+/) ?? [];
  if (!link) throw new Error(`no link in: ${mail.text}`);
  return link;
}
