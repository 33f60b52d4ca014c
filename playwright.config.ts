import { defineConfig } from "@playwright/test";
import { speak } from "./browser/tests/languages.ts";

// Every worker loads this file, so code from `browser/src` that a test calls has its messages.
speak("en");

// Projects are split by what they need, so that `cargo xtask test` can name what it cannot run.
export default defineConfig({
  outputDir: "target/playwright",
  reporter: "list",
  forbidOnly: true,
  fullyParallel: true,
  // A test spends much of its time waiting for blocks.
  workers: 3,
  // Tests wait on conditions, so these deadlines are reached only by a failure.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  projects: [
    { name: "unit", testDir: "browser/tests", testIgnore: "recorded.test.ts" },
    { name: "recorded", testDir: "browser/tests", testMatch: "recorded.test.ts" },
    { name: "devnet", testDir: "e2e/devnet" },
    {
      name: "browser",
      testDir: "e2e/browser",
      use: {
        actionTimeout: 60_000,
        screenshot: "only-on-failure",
        launchOptions: {
          executablePath: process.env.GANGWAY_TEST_CHROMIUM,
          // No name resolves but loopback's, so neither a page nor Chromium itself can call out.
          args: [
            "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
          ],
        },
      },
    },
  ],
});
