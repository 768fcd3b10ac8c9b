// `Intl.DateTimeFormat` asks V8 for the time when it is given none, and V8 knows only the system's clock.
import { now } from "../../web/clock.ts";

type Time = Date | number | undefined;

export function formatByHostClock(): void {
  const { prototype } = Intl.DateTimeFormat;
  const { formatToParts } = prototype;
  const { get: formatOf } = Object.getOwnPropertyDescriptor(prototype, "format")!;
  Object.defineProperty(prototype, "format", {
    get() {
      const format = formatOf!.call(this) as (time: Time) => string;
      return (time: Time = now()) => format(time);
    },
  });
  prototype.formatToParts = function (time: Time = now()) {
    return formatToParts.call(this, time);
  };
}
