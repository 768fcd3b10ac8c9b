// A rate over time. The pointer, or the arrow keys, read off single points.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { clock, compact, duration } from "../format.ts";

const HEIGHT = 100;

interface ChartProps {
  title: string;
  look: string;
  stepMs: number;
  /** Oldest first. `count` is of one step. */
  points: readonly { atMs: number; count: number }[];
}

/** The next 1, 2 or 5 times a power of ten, so that the scale seldom changes. */
function ceilingOf(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 5, 10].find((factor) => factor * power >= value)! * power;
}

export function Chart({ title, look, stepMs, points }: ChartProps): VNode {
  const [picked, pick] = useState<number>();
  const rates = points.map(({ count }) => count / (stepMs / 1000));
  const last = rates.length - 1;
  const place = Math.min(picked ?? last, last);
  const peak = Math.max(...rates);
  const ceiling = ceilingOf(peak);
  const line = rates.map((rate, x) => `${x},${(HEIGHT * (1 - rate / ceiling)).toFixed(1)}`).join("L");
  const span = duration(points.length * stepMs);
  const pickWithin = (wanted: number): void => pick(Math.max(0, Math.min(last, Math.round(wanted))));
  const onKeyDown = (event: KeyboardEvent): void => {
    const wanted = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    pickWithin(wanted);
  };
  return (
    <section class={`card chart ${look}`}>
      <h2>{title}</h2>
      <p class="reading">
        <strong>{compact(rates[place])}</strong> a second {picked !== undefined && `at ${clock(points[place].atMs)}`}
      </p>
      <div
        class="plot"
        tabIndex={0}
        role="slider"
        aria-label={`${title} in the last ${span}, at most ${compact(peak)} a second`}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={place}
        aria-valuetext={picked === undefined ? "now" : `${compact(rates[place])} a second at ${clock(points[place].atMs)}`}
        onKeyDown={onKeyDown}
        onPointerMove={({ offsetX, currentTarget }) => pickWithin((offsetX / currentTarget.clientWidth) * last)}
        onPointerLeave={() => pick(undefined)}
        onBlur={() => pick(undefined)}
      >
        <span class="scale">{compact(ceiling)}</span>
        <svg viewBox={`0 0 ${last} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
          <path class="grid" d={`M0,0H${last}M0,${HEIGHT / 2}H${last}`} />
          <path class="area" d={`M0,${HEIGHT}L${line}V${HEIGHT}z`} />
          <path class="line" d={`M${line}`} />
          {picked !== undefined && <path class="cursor" d={`M${place},0V${HEIGHT}`} />}
        </svg>
      </div>
      <p class="axis">
        <span>{span} ago</span>
        <span>now</span>
      </p>
    </section>
  );
}
