import type { Context } from "../core/context.ts";

export function createStorage(_context: Context, _options: { sqlite: boolean; hasAlarmHandler: () => boolean }): object {
  return {};
}
