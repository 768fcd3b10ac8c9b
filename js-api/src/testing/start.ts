// Turns the first Worker's isolate into the one that tests run in. They run in a request that never ends.
import { defineBuiltin } from "../core/builtins.ts";
import { currentFrame } from "../core/frame.ts";
import { traceOf } from "../core/log.ts";
import { Port } from "../core/port.ts";
import { loadScript } from "../node/loader.ts";
import { setInterceptor } from "../worker/late-main.ts";
import { onDriverMessage, receiveFromDriver, tellDriver } from "./driver.ts";
import { allowEvaluation, applyDefines } from "./evaluation.ts";
import { cacheCodeIn, findModulesOnDisk } from "./files.ts";
import { completeGlobals } from "./globals.ts";
import { type Importer, importMainLate } from "./main-module.ts";
import type * as Modules from "./modules.ts";
import type * as NodeServices from "./node-services.ts";
import { wordRpcErrorsAsPlugin } from "./rpc-wording.ts";
import { startShuffle } from "./shuffle.ts";
import { runVitest } from "./vitest.ts";
import type * as Vitest3 from "./vitest3.ts";
import { NODE_ENTRYPOINT, type RunnerSettings } from "./wire.ts";

async function run(settings: RunnerSettings): Promise<void> {
  const { cwd, define, vitestWorker, vitest3 } = settings;
  const frame = currentFrame();
  cacheCodeIn(settings.cacheFolder);
  Reflect.set(Reflect.get(globalThis, "process") as object, "cwd", () => cwd);
  // Where Vitest's colour library looks.
  if (!settings.hasColours) (Reflect.get(globalThis, "process") as { argv: string[] }).argv.push("--no-color");
  allowEvaluation();
  completeGlobals();
  wordRpcErrorsAsPlugin();
  applyDefines(define);
  findModulesOnDisk(vitestWorker.slice(0, vitestWorker.lastIndexOf("/") + 1));
  // Vitest needs a real `Console`, whatever the Worker's date and flags.
  defineBuiltin("node:console", () => {
    const { default: console } = loadScript<{ default: object }>("node/console.ts");
    return { ...console, default: console };
  });
  defineBuiltin("cloudflare:test-internal", () => ({ ...loadScript("testing/cloudflare-test/index.ts") }));
  const onImporter = (importer: Importer): void => importMainLate(settings, importer, frame);
  if (vitest3) await loadScript<typeof Vitest3>("testing/vitest3.ts").runVitest3(vitestWorker, vitest3, onImporter);
  else await runVitest(vitestWorker, onImporter);
}

function startModule(driver: Port): void {
  defineBuiltin("cloudflare:test", () => ({ ...loadScript("testing/cloudflare-test/index.ts") }));
  void loadScript<typeof Modules>("testing/modules.ts").runModule(driver);
}

export function start(driver: Port, isModule: boolean): void {
  onDriverMessage("settings", (settings) => {
    if (settings.shuffles) startShuffle(driver);
    run(settings).then(
      () => tellDriver({ topic: "ready" }),
      (error: unknown) => tellDriver({ topic: "failed", trace: traceOf(error) }),
    );
  });
  setInterceptor(
    (context, address, call) =>
      address.includes(NODE_ENTRYPOINT) && loadScript<typeof NodeServices>("testing/node-services.ts").serveInNode(context, address, call),
  );
  onDriverMessage("ping", tellDriver);
  driver.context.retain();
  // The scheduler takes `driver` for a reply that is owed, and a request that awaits nothing else for hung.
  Port.pair()[0].listen(() => {});
  driver.listen(({ body, last }) => last || receiveFromDriver(body as Uint8Array));
  if (isModule) startModule(driver);
}
