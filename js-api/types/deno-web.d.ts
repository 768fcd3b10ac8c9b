declare module "ext:deno_web/01_console.js" {
  export function inspectArgs(values: readonly unknown[], options: object): string;
  export function formatValue(context: object, value: unknown, depth: number): string;
  export function getDefaultInspectOptions(): object;
  export function createStylizeWithColor(styles: object, colors: object): unknown;
  export const Console: new (
    print: (text: string, level: number) => unknown,
  ) => Record<string, (...values: unknown[]) => unknown>;
  export const colors: Record<string, [number, number] | undefined>;
  export const styles: Record<string, string>;
}

declare module "ext:deno_web/01_urlpattern.js" {
  export class URLPattern {
    constructor(input: unknown, baseOrOptions?: unknown, options?: unknown);
    readonly protocol: string;
    readonly username: string;
    readonly password: string;
    readonly hostname: string;
    readonly port: string;
    readonly pathname: string;
    readonly search: string;
    readonly hash: string;
    readonly hasRegExpGroups: boolean;
    test(input: unknown, base?: string): boolean;
    exec(input: unknown, base?: string): object | null;
  }
}

declare module "ext:deno_web/01_mimesniff.js" {
  interface MimeType {
    readonly type: string;
    readonly subtype: string;
    readonly parameters: Map<string, string>;
  }
  export function parseMimeType(text: string): MimeType | null;
  export function extractMimeType(values: readonly string[]): MimeType | null;
  export function serializeMimeType(type: MimeType): string;
}
