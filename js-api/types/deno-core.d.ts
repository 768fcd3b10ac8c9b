declare module "ext:core/mod.js" {
  export const core: {
    readonly ops: object;
    /** What V8's inspector listens to. */
    v8Console: Record<string, (...values: unknown[]) => unknown>;
    /** Calls two functions with the values that follow them. */
    callConsole(...functionsAndValues: unknown[]): void;
    getAsyncContext(): unknown;
    setAsyncContext(value: unknown): void;
    byteLength(text: string): number;
    encode(text: string): Uint8Array<ArrayBuffer>;
    decode(bytes: Uint8Array): string;
    encodeBinaryString(bytes: Uint8Array): string;
    isAnyArrayBuffer(value: unknown): value is ArrayBufferLike;
    isArgumentsObject(value: unknown): boolean;
    isArrayBuffer(value: unknown): value is ArrayBuffer;
    isDate(value: unknown): value is Date;
    isNativeError(value: unknown): value is Error;
    isPromise(value: unknown): value is Promise<unknown>;
    isProxy(value: unknown): boolean;
  };
}
