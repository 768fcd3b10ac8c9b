// Line icons on a grid of 16.
import type { VNode } from "preact";

const PATHS = {
  overview: "M2 13.5h12M4 11V8M8 11V3M12 11V6",
  object: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 8l5.5-3.2M8 8v6.2",
  live: "M1.5 8h3l2-5 3 10 2-5h3",
  queue: "M2.5 4h11M2.5 8h11M2.5 12h6.5",
  letter: "M2 3.5h12v9H2zM2 4l6 5 6-5",
  node: "M2.5 2.5h11V7h-11zM2.5 9h11v4.5h-11zM5 4.75h.01M5 11.25h.01",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14",
  alarm: "M8 3a5.5 5.5 0 100 11A5.5 5.5 0 008 3zM8 6v2.8l1.8 1.2M2 3.5l2-1.7M14 3.5l-2-1.7",
  dark: "M13.5 9.5a5.8 5.8 0 11-7-7 4.7 4.7 0 007 7z",
  light: "M8 5.2a2.8 2.8 0 100 5.6 2.8 2.8 0 000-5.6zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  system: "M2 3h12v8H2zM5.5 13.5h5",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9",
  undo: "M2.5 3v3.5H6M2.8 6.3a5.4 5.4 0 11.2 3.9",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h.01",
  check: "M3 8.5l3.5 3.5L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1",
  keyboard: "M1.5 4h13v8h-13zM4 6.7h.01M6.7 6.7h.01M9.3 6.7h.01M12 6.7h.01M5 9.5h6",
  exit: "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3",
  close: "M4 4l8 8M12 4l-8 8",
  table: "M2 3h12v10H2zM2 6.5h12M6.5 6.5V13",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
