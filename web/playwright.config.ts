import { defineConfig } from "@playwright/test";

const port = Number(process.env.RESASS_TEST_PORT ?? 41973);

export default defineConfig({
  testDir: "tests",
  outputDir: "../build/web/test-results",
  globalSetup: "./tests/makeInputs.ts",
  reporter: "list",
  workers: 1,
  // The machine may be busy. The benchmarks state their own limits.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  projects: [
    { name: "tests", testMatch: "*.spec.ts" },
    { name: "benchmarks", testMatch: "*.bench.ts" },
  ],
  use: {
    baseURL: `http://127.0.0.1:${port}`,
    viewport: { width: 1366, height: 768 },
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
  webServer: { command: `vite preview --port ${port} --strictPort`, port },
});
