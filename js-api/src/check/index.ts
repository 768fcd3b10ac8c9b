// Answers the questions of `solid-workerd check`, from the tables and code that run a Worker.
// runtime/cli/src/check/isolates.rs asks them, and has the types of the answers.
import { isObject } from "../core/conversions.ts";
import { findMistakes, unsupportedSettings } from "../core/flags.ts";
import { loadScript } from "../node/loader.ts";
import { exportNamed, exportNames } from "../worker/settings.ts";
import { startFaults } from "../worker/start-faults.ts";
import { HANDLERS, RULES } from "./rules.ts";
import type * as Scan from "./scan.ts";

type Question =
  | { readonly ask: "flag-mistakes"; readonly date: string; readonly flags: string[] }
  | { readonly ask: "unsupported-settings" | "rules" | "exports" }
  | { readonly ask: "uses"; readonly module: string; readonly isEsm: boolean };

function describeExport(name: string): object {
  const exported = exportNamed(name);
  const isClass = typeof exported === "function" && isObject(exported.prototype);
  const owner: unknown = isClass ? exported.prototype : exported;
  // Some routers are proxies that give a function for every name.
  const has = (handler: string): boolean =>
    isObject(owner) && handler in owner && typeof Reflect.get(owner, handler) === "function";
  return { name, isClass, handlers: HANDLERS.filter(has) };
}

function answerTo(question: Question, source: string): unknown {
  switch (question.ask) {
    case "flag-mistakes":
      return findMistakes(question.date, question.flags);
    case "unsupported-settings":
      return unsupportedSettings();
    case "rules":
      return RULES;
    case "uses":
      return loadScript<typeof Scan>("check/scan.ts").scan(question.module, question.isEsm, source);
    case "exports":
      return { all: exportNames().map(describeExport), faults: startFaults() };
  }
}

export function answer(question: string, source: string): string {
  return JSON.stringify(answerTo(JSON.parse(question) as Question, source));
}
