// Under `dev --inspect`, `console` and uncaught errors reach the debugger as well as the log.
import { core } from "ext:core/mod.js";
import { watchUncaught } from "../core/log.ts";
import { onStartup } from "../core/startup.ts";
import { console } from "../web/console.ts";
import { settings } from "./settings.ts";

onStartup(() => {
  if (!settings.isDebugged || settings.isBuiltin) return;
  const { callConsole, v8Console } = core;
  for (const name of Object.keys(console)) {
    if (name === "context") continue;
    // It is native, so the debugger takes the caller's line for the message's.
    const both = callConsole.bind(console, v8Console[name]!, console[name]!);
    console[name] = Object.defineProperty(both, "name", { value: name });
  }
  const showError = v8Console.error!;
  watchUncaught((prefix, thrown) => showError("%s", prefix, thrown));
});
