import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { __ENV: 'readonly', console: 'readonly' } },
    rules: { eqeqeq: 'error', 'no-shadow': 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
];
