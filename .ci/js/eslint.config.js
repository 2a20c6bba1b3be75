// Its patterns are relative to the repository's root, where ./check runs ESLint.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

const browser = ["host/internal/console/static/**/*.js"];

export default defineConfig(
  js.configs.recommended,
  { files: ["**/*.{ts,mts,cts}"], extends: [typescript.configs.recommended] },
  { ignores: browser, languageOptions: { globals: globals.nodeBuiltin } },
  { files: browser, languageOptions: { globals: globals.browser, sourceType: "script" } },
);
