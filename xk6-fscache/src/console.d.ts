// k6 has a console, which @types/k6 leaves to the browser's declarations.
declare const console: { info(...values: unknown[]): void };
