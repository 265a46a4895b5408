import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const inBuild = (path: string) => fileURLToPath(new URL(`../build/web/${path}`, import.meta.url));

export default defineConfig({
  base: "./",
  appType: "mpa",
  publicDir: inBuild("public"),
  resolve: { alias: { "resass-engine": inBuild("engine/bin/engine.mjs") } },
  worker: { format: "es" },
  build: {
    outDir: inBuild("site"),
    emptyOutDir: true,
    cssTarget: "chrome123",
    license: { fileName: "licenses.md" },
  },
  preview: { host: "127.0.0.1" },
});
