// How results are shown: colours, and the JUnit report that `--junit` asks for.
import { stripVTControlCharacters } from "node:util";
import type { Vitest } from "vitest/node";

const JUNIT_FILE = process.env.SOLID_WORKERD_TEST_JUNIT;
/** From this version on, our plugin can add a reporter to those of the configuration. */
const FIRST_WITH_HOOK = 4;

export const hasColours = (): boolean => !("NO_COLOR" in process.env);
export const shown = (text: string): string => (hasColours() ? text : stripVTControlCharacters(text));

/** Vitest would colour a pipe too. The hosts inherit the choice. */
export function chooseColours(parameters: readonly string[]): void {
  const { env, stdout } = process;
  const isForced = parameters.includes("--color") || (env.FORCE_COLOR ?? "0") !== "0";
  const isRefused = parameters.includes("--no-color") || env.FORCE_COLOR === "0";
  if (isRefused || (!isForced && (!stdout.isTTY || env.TERM === "dumb"))) env.NO_COLOR = "1";
  // Node.js warns when it has both.
  if (!hasColours()) delete env.FORCE_COLOR;
}

/** In watch mode it would clear a pipe too. */
export function screenFlags(parameters: readonly string[]): string[] {
  return process.stdout.isTTY || parameters.some((parameter) => /^--(no-)?clear-?screen/i.test(parameter)) ? [] : ["--clearScreen=false"];
}

export function junitFlags(vitestVersion: number, parameters: readonly string[]): string[] {
  if (JUNIT_FILE === undefined || vitestVersion >= FIRST_WITH_HOOK) return [];
  const usual = parameters.some((parameter) => parameter.startsWith("--reporter")) ? [] : ["--reporter=default"];
  return [...usual, "--reporter=junit", `--outputFile.junit=${JUNIT_FILE}`];
}

const withJunit = new WeakSet<object>();

export function addJunitReporter({ config }: Vitest): void {
  if (JUNIT_FILE === undefined || withJunit.has(config)) return;
  withJunit.add(config);
  config.reporters = [...config.reporters, ["junit", { outputFile: JUNIT_FILE }]] as typeof config.reporters;
}
