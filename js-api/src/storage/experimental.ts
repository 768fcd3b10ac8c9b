// Members that workerd has only under the `experimental` flag.
import { flags } from "../core/flags.ts";
import { onStartup } from "../core/startup.ts";

export function markExperimental<Type extends object>(prototype: Type, members: readonly (keyof Type)[]): void {
  onStartup(() => {
    if (!flags.experimental) for (const member of members) Reflect.deleteProperty(prototype, member);
  });
}
