import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error" } },
  { files: ["shop/**"], languageOptions: { globals: globals.browser } },
  { files: ["ioredis/**", "tests/**"], languageOptions: { globals: globals.node } },
];
