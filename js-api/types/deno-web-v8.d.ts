// What V8 has beyond the language.
interface ErrorConstructor {
  captureStackTrace(target: object, below?: unknown): void;
}
