// The files of one request or object, all in memory: a writable /tmp, and the Worker's modules in /bundle.
import { memfs } from "memfs";
import { declareOps } from "../../core/ops.ts";
import { currentOwner, cwd } from "../process/folder.ts";
import type { Callback } from "../validators.ts";

const ops = declareOps<{ op_module_names(): string[]; op_module_bytes(name: string): Uint8Array }>();

export type Files = Record<string, Callback> & { promises: Record<string, Callback> };

interface Volume {
  readonly files: Files;
  hasBundle: boolean;
}

const [READ_ONLY_FILE, READ_ONLY_FOLDER] = [0o444, 0o555];
const PROCESS = { cwd, platform: "linux", env: {}, emitWarning() {}, getuid: () => 0, getgid: () => 0 };

const volumes = new WeakMap<object, Volume>();

function copyBundle(files: Files): void {
  const folders = new Set(["/bundle"]);
  files.chmodSync("/bundle", 0o755);
  for (const name of ops.op_module_names()) {
    const path = `/bundle/${name}`;
    for (const { index } of path.matchAll(/(?<=^\/bundle\/.+)\//g)) folders.add(path.slice(0, index));
    files.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
    files.writeFileSync(path, ops.op_module_bytes(name));
    files.chmodSync(path, READ_ONLY_FILE);
  }
  for (const folder of folders) files.chmodSync(folder, READ_ONLY_FOLDER);
}

/** `paths` are those about to be used. The bundle is copied in only if one of them may lead there. */
export function currentFiles(paths: readonly unknown[] = []): Files {
  let volume = volumes.get(currentOwner());
  if (volume === undefined) {
    const files = memfs({ "/tmp": null, "/bundle": null }, { cwd: "/", process: PROCESS }).fs as Files;
    for (const folder of ["/bundle", "/"]) files.chmodSync(folder, READ_ONLY_FOLDER);
    volumes.set(currentOwner(), (volume = { files, hasBundle: false }));
  }
  const isElsewhere = (path: unknown): boolean =>
    typeof path === "number" || /^(file:\/\/)?\/tmp(?!.*\.\.)/.test(String(path));
  if (!volume.hasBundle && !paths.every(isElsewhere)) {
    volume.hasBundle = true;
    copyBundle(volume.files);
  }
  return volume.files;
}
