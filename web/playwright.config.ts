import { defineConfig } from "@playwright/test";

const port = Number(process.env.RESASS_TEST_PORT ?? 41973);
const isBenchmark = process.env.RESASS_BENCHMARKS === "1";

export default defineConfig({
  testDir: "tests",
  outputDir: "../build/web/test-results",
  globalSetup: "./tests/makeInputs.ts",
  reporter: "list",
  testMatch: isBenchmark ? "*.bench.ts" : "*.spec.ts",
  fullyParallel: true,
  workers: isBenchmark ? 1 : 2,
  // The machine may be busy. The benchmarks state their own limits.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  projects: [
    {
      name: "chromium",
      use: {
        launchOptions: {
          executablePath: process.env.CHROMIUM,
          args: ["--disable-gpu", "--disable-quic"],
        },
      },
    },
    {
      name: "firefox",
      // This channel drives an unpatched Firefox, over WebDriver BiDi.
      use: {
        browserName: "firefox",
        channel: "moz-firefox",
        launchOptions: { executablePath: process.env.FIREFOX },
      },
    },
  ],
  use: {
    baseURL: `http://127.0.0.1:${port}`,
    viewport: { width: 1366, height: 768 },
  },
  webServer: { command: `vite preview --port ${port} --strictPort`, port },
});
