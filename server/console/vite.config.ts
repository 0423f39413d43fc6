import tailwind from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import type { Plugin, UserConfig } from "vite";

/** Writes a `.gz` copy of each text asset, so that the server never compresses at run time. */
const compress: Plugin = {
  name: "compress",
  writeBundle({ dir = "dist" }) {
    for (const name of readdirSync(join(dir, "assets")).filter((file) =>
      /\.(js|css)$/.test(file),
    )) {
      const path = join(dir, "assets", name);
      writeFileSync(`${path}.gz`, gzipSync(readFileSync(path), { level: 9 }));
    }
  },
};

export default {
  plugins: [react(), tailwind(), compress],
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  build: {
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    // Bundle the code that every page needs into one file.
    rolldownOptions: {
      output: { codeSplitting: { groups: [{ name: "shared", tags: ["$initial"] }] } },
    },
  },
  server: { proxy: { "/api": { target: process.env.BELAY_URL ?? "http://127.0.0.1:7420" } } },
  test: { include: ["src/**/*.test.{ts,tsx}"] },
} satisfies UserConfig & { test: unknown };
