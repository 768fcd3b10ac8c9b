// The working folder. Each request and each object has its own, as it has its own files.
import { currentFrame, GLOBAL_FRAME } from "../../core/frame.ts";
import { nodeError } from "../errors.ts";
import { requireNodeModule } from "../loader.ts";
import { validateString } from "../validators.ts";

const folders = new WeakMap<object, string>();

/** Whose files and folder the running code uses. */
export function currentOwner(): object {
  return currentFrame().context ?? GLOBAL_FRAME;
}

export function cwd(): string {
  return folders.get(currentOwner()) ?? "/bundle";
}

export function chdir(path: unknown): void {
  validateString(path, "directory");
  const refuse = (code: string, problem: string): Error =>
    Object.assign(nodeError(code, `${problem}, chdir '${path}'`), { syscall: "chdir", path });
  if (path.length > 4096) throw refuse("ENAMETOOLONG", "name too long");
  const files = requireNodeModule<{
    existsSync(path: string): boolean;
    realpathSync(path: string): string;
    statSync(path: string): { isDirectory(): boolean };
  }>("fs")!;
  if (path === "" || !files.existsSync(path)) throw refuse("ENOENT", "no such file or directory");
  if (!files.statSync(path).isDirectory()) throw refuse("ENOTDIR", "not a directory");
  folders.set(currentOwner(), files.realpathSync(path));
}
