// `gangway dev` in a browser. The site is one that compiles in a moment, with no kernel; the Rust
// tests run `dev` on a real project.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect } from "@playwright/test";
import { BINARY } from "../support/gangway.ts";

const MANIFEST = `[package]
name = "tiny"
edition = "2024"
[package.metadata.gangway]
[workspace]
`;

/** A server whose page is headed by `heading`, which is Rust and stands on line 2. */
const source = (heading: string) => `fn main() {
    let heading: &str = ${heading};
    use std::io::{BufRead, BufReader, Write};
    let port: u16 = std::env::var("PORT").unwrap().parse().unwrap();
    for mut peer in std::net::TcpListener::bind(("127.0.0.1", port)).unwrap().incoming().flatten() {
        let head: Vec<_> = BufReader::new(&peer).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        if head.iter().any(|it| it == "upgrade: echo") {
            _ = write!(peer, "HTTP/1.1 101 Switching\\r\\nconnection: upgrade\\r\\nupgrade: echo\\r\\n\\r\\n");
            _ = std::io::copy(&mut &peer, &mut &peer);
        }
        let policy = "content-security-policy: default-src 'self'";
        _ = write!(peer, "HTTP/1.0 200 OK\\r\\ncontent-type: text/html\\r\\n{policy}\\r\\n\\r\\n<h1>{heading}</h1>");
    }
}`;

interface Site {
  url: string;
  save: (file: string, text: string) => Promise<void>;
}

const test = base.extend<{ site: Site }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from here.
  site: async ({}, use) => {
    const root = await mkdtemp(join(tmpdir(), "gangway-dev-"));
    const save = (file: string, text: string) => writeFile(join(root, file), text);
    await Promise.all(["src", "env"].map((folder) => mkdir(join(root, folder))));
    await save("Cargo.toml", MANIFEST);
    await save("env/dev.env", "APP_ENV=dev\n");
    await save("src/main.rs", source('"First"'));
    const env = { ...process.env, CARGO_TARGET_DIR: "target", CARGO_NET_OFFLINE: "true" };
    const dev = spawn(BINARY, ["dev", "--port", "0"], { cwd: root, env });
    const [opening] = await once(dev.stdout, "data");
    await use({ url: String(opening).match(/http\S+/)?.[0] ?? "", save });
    if (dev.kill()) await once(dev, "exit");
    await rm(root, { recursive: true, maxRetries: 5 });
  },
});

test("the page follows each change, through failures and back", async ({ page, site }) => {
  const heading = page.getByRole("heading", { level: 1 });
  await page.goto(site.url);
  await expect(heading).toHaveText("First");

  await site.save("src/main.rs", source('"Second"'));
  await expect(heading).toHaveText("Second");

  await site.save("src/main.rs", source('"<b>" + 1'));
  await expect(heading).toHaveText("The build failed");
  await expect(page.getByRole("heading", { level: 2 })).toHaveText("src/main.rs:2");
  await expect(page.locator("pre")).toContainText('"<b>" + 1');

  await site.save("src/main.rs", source('Err("no settings").unwrap()'));
  await expect(heading).toHaveText("The site has stopped");
  await expect(page.locator("pre")).toContainText("no settings");

  await site.save("Cargo.toml", `${MANIFEST}oops\n`);
  await expect(page.getByRole("heading", { level: 2 })).toHaveText("Cargo.toml:6");

  await site.save("src/main.rs", source('"Third"'));
  await site.save("Cargo.toml", MANIFEST);
  await expect(heading).toHaveText("Third");
});

test("an upgraded connection passes, and another host's name does not", async ({ site }) => {
  const answer = async (headers: Record<string, string>) =>
    (await once(get(site.url, { headers }), "response"))[0];
  await expect.poll(async () => (await answer({})).statusCode).toBe(200);
  expect((await answer({ host: "rebound.example" })).statusCode).toBe(400);

  const headers = { connection: "upgrade", upgrade: "echo" };
  const [, socket] = await once(get(site.url, { headers }), "upgrade");
  socket.write("ping");
  expect(String(await once(socket, "data"))).toBe("ping");
  socket.destroy();
});
