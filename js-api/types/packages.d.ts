// The npm packages that bring no types, or need Node's own.
declare module "readable-stream/lib/stream.js" {
  const Stream: unknown;
  export default Stream;
}

declare module "memfs" {
  export function memfs(files: object, options: object): { fs: unknown };
}

declare module "unenv/node/fs" {
  const members: Readonly<Record<string, object>>;
  export default members;
}

declare module "unenv/node/os" {
  const members: Readonly<Record<string, object>>;
  export default members;
}

declare module "unenv/node/perf_hooks" {
  const members: Readonly<Record<string, object>>;
  export default members;
}

declare module "unenv/node/zlib" {
  const members: Readonly<Record<string, object>>;
  export default members;
}

declare module "unenv/node/punycode" {
  export function toUnicode(domain: string): string;
}

declare module "unenv/node/url" {
  const members: { format(url: unknown): string };
  export default members;
}

declare module "acorn-import-phases" {
  import type { Parser } from "acorn";

  export default function importPhases(): (base: typeof Parser) => typeof Parser;
}
