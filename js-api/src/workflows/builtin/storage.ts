// The part of `ctx.storage` that the classes of Workflows use.

export interface ListOptions {
  readonly prefix: string;
  readonly startAfter?: string;
  readonly reverse?: boolean;
  readonly limit?: number;
}

export interface Storage {
  readonly kv: {
    get<Value>(key: string): Value | undefined;
    put(key: string, value: unknown): void;
    delete(key: string): boolean;
    list<Value>(options: ListOptions): Iterable<[string, Value]>;
  };
  readonly sql: { exec<Row>(query: string, ...bindings: unknown[]): { one(): Row } };
  setAlarm(timeMs: number): void;
  deleteAlarm(): void;
  deleteAll(): void;
}

export const storageOf = (ctx: unknown): Storage => (ctx as { storage: Storage }).storage;

/** As part of a key, it sorts by number. */
export const padded = (number: number): string => `${number}`.padStart(12, "0");
