// Offers `solid:test` to tests, and puts every isolate of a test host on the clock that they move.
import { defineBuiltin } from "../core/builtins.ts";
import { onStartup } from "../core/startup.ts";
import { loadScript } from "../node/loader.ts";
import { useHostClock } from "../web/clock.ts";
import { isUnderTest, settings } from "./settings.ts";

onStartup(() => {
  if (settings.isTesting) useHostClock();
});

defineBuiltin("solid:test", () => {
  if (!isUnderTest()) throw new Error('The module "solid:test" can only be imported by the tests that `solid-workerd test` runs.');
  return { ...loadScript("testing/solid-test/index.ts") };
});
