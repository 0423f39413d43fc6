// Lint rules for every script in the repository. `npm run lint` runs ESLint from the repository
// root, so that it also checks the scripts under tests/.
import js from "@eslint/js";
import imports, { createNodeResolver } from "eslint-plugin-import-x";
import hooks from "eslint-plugin-react-hooks";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import { join } from "node:path";
import typescript from "typescript-eslint";

const extensions = [".ts", ".tsx"];
const alias = { "@": [join(import.meta.dirname, "src")] };

export default defineConfig(
  globalIgnores([
    "target",
    "tests/programs",
    "**/installed",
    "**/dist",
    "**/generated",
    "**/test-results",
  ]),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: {
      globals: globals.node,
      parserOptions: { tsconfigRootDir: import.meta.dirname },
    },
    rules: {
      eqeqeq: ["error", "smart"],
      "@typescript-eslint/no-unused-vars": [
        "error",
        { argsIgnorePattern: "^_", ignoreRestSiblings: true },
      ],
    },
  },
  {
    // CommonJS has no `import` statement.
    files: ["**/*.cjs"],
    rules: { "@typescript-eslint/no-require-imports": ["error", { allow: ["^node:"] }] },
  },
  {
    files: ["**/src/**/*.{ts,tsx}"],
    extends: [hooks.configs.flat.recommended],
    plugins: { "import-x": imports },
    settings: {
      "import-x/extensions": extensions,
      "import-x/resolver-next": [createNodeResolver({ extensions, alias })],
    },
    rules: {
      curly: ["error", "multi-line"],
      "import-x/no-cycle": ["error", { ignoreExternal: true }],
      // This rule only concerns the React Compiler, which the console does not use.
      "react-hooks/incompatible-library": "off",
      "no-restricted-syntax": [
        "error",
        {
          selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']",
          message: "Render user content as text, never as HTML.",
        },
      ],
    },
  },
);
