// Work that has to wait for the snapshot to be restored, because it needs ops, flags or the project.

const steps: (() => void)[] = [];

/** Runs `step` in each isolate, after the flags are set and before any Workers code. Keep it very short. */
export function onStartup(step: () => void): void {
  steps.push(step);
}

export function runStartupSteps(): void {
  for (const step of steps) step();
}
