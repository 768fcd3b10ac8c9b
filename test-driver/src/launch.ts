// Hands the command line to the project's own Vitest.
import module from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { HostProcess } from "./host-process.ts";
import { substitutePlugin } from "./substitution.ts";

function findVitest(): string {
  try {
    return join(dirname(module.createRequire(join(process.cwd(), "/")).resolve("vitest/package.json")), "vitest.mjs");
  } catch {
    console.error("error: Vitest is not installed in this project. Run `npm install`, or add it with `npm install -D vitest`.");
    return process.exit(1);
  }
}

export async function launch(parameters: readonly string[]): Promise<void> {
  const vitest = findVitest();
  HostProcess.startSpare();
  module.enableCompileCache?.();
  substitutePlugin();
  const watches = parameters.some((parameter) => parameter === "--watch" || parameter === "-w");
  process.argv = [process.execPath, vitest, ...(watches ? [] : ["run"]), ...parameters];
  await import(pathToFileURL(vitest).href);
}
