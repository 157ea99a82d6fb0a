import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "max-len": ["error", 120],
      "max-lines-per-function": ["error", 60],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Names in a profile are anyone's text, so nothing may parse markup.
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "insertAdjacentHTML" }],
    },
  },
  // The compiler checks the page's names against the DOM's declarations.
  { files: ["**/page/*.js"], rules: { "no-undef": "off" } },
  {
    files: ["tests/**", "bench/**"],
    languageOptions: {
      globals: { console: "readonly", document: "readonly", performance: "readonly", window: "readonly" },
    },
  },
];
