import { defineConfig } from "@playwright/test";

// Projects are split by what they need, so that `cargo xtask test` can name what it cannot run.
export default defineConfig({
  outputDir: "target/playwright",
  reporter: "list",
  forbidOnly: true,
  workers: 2,
  projects: [
    { name: "unit", testDir: "browser/tests", testIgnore: "recorded.test.ts" },
    { name: "recorded", testDir: "browser/tests", testMatch: "recorded.test.ts" },
  ],
});
