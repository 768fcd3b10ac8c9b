// Which pieces of syntax are a use of what. It sees each node after those inside it, and knows no types.
import type { AnyNode, ImportDeclaration, Node, ObjectPattern } from "acorn";
import { findBuiltin } from "../core/builtins.ts";
import { flags } from "../core/flags.ts";
import { placeholderCf } from "../http/cf-placeholder.ts";
import { resolveModule } from "../worker/modules.ts";
import { isUnsupported } from "../worker/unsupported.ts";
import { type Code, HANDLERS } from "./rules.ts";

/** What runtime/server/src/ingress/client.rs knows of a client. */
const CF_FIELDS_SERVED = ["clientAcceptEncoding", "httpProtocol", "tlsVersion", "tlsCipher"];
const CF_FIELDS_ABSENT = new Set(
  [...Object.keys(placeholderCf("")), "isEUCountry", "verifiedBotCategory", "hostMetadata"].filter(
    (field) => !CF_FIELDS_SERVED.includes(field),
  ),
);
const CF_OPTION = /^(cache[A-Z]\w+|image|minify|mirage|polish|resolveOverride|scrapeShield)$/;
const EDGE_HEADER = /^(cf-(ip\w+|ray|visitor|region|region-code|timezone|postal-code|connecting-ipv6)|true-client-ip)$/i;
const ACCESS_HEADER = /^cf-access-(authenticated-user-email|jwt-assertion)$/i;
/** Bundlers wrap a function in a call that keeps its name. */
const MAY_BE_FUNCTION = /(Function|Call)Expression$/;
const NEWER_MEMBERS = ["Math.sumPrecise", "Iterator.zip", "Iterator.zipKeyed"];

const CALLS = new Map<string, Code>([
  ["passThroughOnException", "pass-through"],
  ["mapVirtualHost", "unsupported-api"],
  ["jurisdiction", "jurisdiction"],
]);
const IMPORTS = new Map<string, Code>([
  ["cloudflare:workers tracing", "tracing"],
  ["cloudflare:workers restore", "stub-storage"],
  ["node:crypto Certificate", "unsupported-import"],
  ["node:dgram createSocket", "unsupported-import"],
  ["node:perf_hooks importHistogram", "unsupported-import"],
]);

function stringOf(node: AnyNode | undefined): string | undefined {
  if (node?.type === "TemplateLiteral" && node.quasis.length === 1) return node.quasis[0].value.cooked ?? undefined;
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

function keyOf(key: AnyNode, isComputed = false): string | undefined {
  return key.type === "Identifier" && !isComputed ? key.name : stringOf(key);
}

/** `env` of both `env` and `this.env`. Bundlers add a number to a name that is taken. */
function lastName(node: AnyNode): string | undefined {
  if (node.type === "ChainExpression") return lastName(node.expression);
  if (node.type === "LogicalExpression") return lastName(node.left);
  if (node.type === "Identifier") return node.name.replace(/\$?\d+$/, "");
  return node.type === "MemberExpression" ? keyOf(node.property, node.computed) : undefined;
}

function keysOf(node: AnyNode | undefined): [name: string, place: Node][] {
  if (node?.type !== "ObjectExpression" && node?.type !== "ObjectPattern") return [];
  return node.properties.flatMap((property): [string, Node][] => {
    const name = property.type === "Property" ? keyOf(property.key, property.computed) : undefined;
    return name === undefined ? [] : [[name, property]];
  });
}

export class Matcher {
  /** Variables that hold `request.cf`, each with where it was declared. */
  readonly #cfVariables = new Map<string, number>();
  /** Variables that hold a whole built-in module. */
  readonly #namespaces = new Map<string, string>();
  #declaresTemporal = false;

  constructor(
    private readonly module: string,
    private readonly report: (code: Code, found: string, place: Node) => void,
  ) {}

  visit(node: AnyNode): void {
    switch (node.type) {
      case "MemberExpression":
        return this.#read(node.object, keyOf(node.property, node.computed), node.property);
      case "VariableDeclarator":
        if (node.id.type === "Identifier" && node.id.name === "Temporal") this.#declaresTemporal = true;
        if (node.init && node.id.type === "ObjectPattern") return this.#destructure(node.init, node.id);
        if (node.init && node.id.type === "Identifier" && lastName(node.init) === "cf") this.#cfVariables.set(node.id.name, node.start);
        return;
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        for (const [name, start] of this.#cfVariables) if (start > node.start) this.#cfVariables.delete(name);
        return;
      case "CallExpression":
        return this.#call(node.callee, node.arguments);
      case "Property":
      case "MethodDefinition":
      case "PropertyDefinition":
        return this.#define(keyOf(node.key, node.computed), node.value ?? undefined, node.key);
      case "AssignmentExpression":
        return this.#assign(node.left, node.right);
      case "ImportDeclaration":
        return this.#import(node);
      case "ExportNamedDeclaration":
      case "ExportAllDeclaration":
        return void (node.source && this.#resolve(node.source, "missing-module"));
      case "ImportExpression":
        return void this.#resolve(node.source, "missing-lazy-module");
    }
  }

  #destructure(owner: AnyNode, pattern: ObjectPattern): void {
    for (const [name, place] of keysOf(pattern)) this.#read(owner, name, place);
  }

  #read(owner: AnyNode, name: string | undefined, place: Node): void {
    if (name === undefined) return;
    const ownerName = lastName(owner);
    const variable = owner.type === "Identifier" ? owner.name : "";
    if (CF_FIELDS_ABSENT.has(name) && (ownerName === "cf" || this.#cfVariables.has(variable))) {
      this.report(name === "botManagement" ? "bot-management" : "request-cf", `cf.${name}`, place);
    } else if (ownerName === "env") {
      const isBuildSetting = owner.type === "MemberExpression" && owner.object.type === "MetaProperty";
      if (!isBuildSetting) this.report("env", name, place);
    } else if (name === "container" && ownerName === "ctx" && owner.type === "MemberExpression") {
      this.report("unsupported-api", "ctx.container", place);
    } else if (this.#namespaces.has(variable)) {
      this.#useExport(this.#namespaces.get(variable)!, name, place);
    } else if (this.#isNewerJavaScript(variable, name) && Reflect.get(globalThis, variable)?.[name] === undefined) {
      this.report("newer-javascript", `${variable}.${name}`, owner);
    }
  }

  /** Without its flag, Cloudflare has no `Temporal` either. */
  #isNewerJavaScript(variable: string, name: string): boolean {
    if (variable === "Temporal") return flags.temporal && !this.#declaresTemporal;
    return variable !== "" && NEWER_MEMBERS.includes(`${variable}.${name}`);
  }

  #call(callee: AnyNode, parameters: readonly AnyNode[]): void {
    if (callee.type !== "MemberExpression") return;
    const [name = "", text = ""] = [lastName(callee), stringOf(parameters[0])];
    const code = CALLS.get(name);
    if (code !== undefined) this.report(code, `${name}()`, callee.property);
    else if (name === "get" || name === "header") {
      if (EDGE_HEADER.test(text)) this.report("edge-header", text, parameters[0]);
      if (ACCESS_HEADER.test(text)) this.report("access-header", text, parameters[0]);
    } else if (name === "newUniqueId") {
      for (const [key, place] of keysOf(parameters[0])) if (key === "jurisdiction") this.report(key, key, place);
    }
  }

  #define(name: string | undefined, value: AnyNode | undefined, place: Node): void {
    if (name === "locationHint") this.report("location-hint", name, place);
    else if (name === "cf") {
      // A pattern is first parsed as one only in a declaration. There it reads `request.cf`, and elsewhere it is options.
      for (const [key, at] of keysOf(value)) {
        if (value?.type === "ObjectPattern") this.#read({ ...place, type: "Identifier", name }, key, at);
        else if (CF_OPTION.test(key)) this.report("fetch-cf-options", `cf.${key}`, at);
      }
    } else this.#defineHandler(name, value, place);
  }

  #assign(target: AnyNode, value: AnyNode): void {
    if (target.type !== "MemberExpression") return;
    const name = lastName(target);
    if (target.object.type === "ThisExpression") this.#defineHandler(name, value, target.property);
    else if (name !== undefined && lastName(target.object) === "env") this.report("env-write", name, target.property);
  }

  #defineHandler(name: string | undefined, value: AnyNode | undefined, place: Node): void {
    if (name === undefined || !HANDLERS.includes(name)) return;
    if (MAY_BE_FUNCTION.test(value?.type ?? "")) this.report("handler", name, place);
  }

  #resolve(source: AnyNode, code: Code): string | undefined {
    const specifier = stringOf(source);
    if (specifier === undefined) return undefined;
    try {
      return resolveModule(specifier, this.module);
    } catch {
      this.report(code, specifier, source);
      return undefined;
    }
  }

  #import({ source, specifiers }: ImportDeclaration): void {
    const module = this.#resolve(source, "missing-module");
    const exports = module === undefined ? undefined : findBuiltin(module);
    if (module === undefined || exports === undefined) return;
    for (const specifier of specifiers) {
      if (specifier.type !== "ImportSpecifier") {
        this.#namespaces.set(specifier.local.name, module);
        continue;
      }
      const name = keyOf(specifier.imported)!;
      if (name in exports) this.#useExport(module, name, specifier);
      else this.report("missing-module", `${name} of ${module}`, specifier);
    }
  }

  #useExport(module: string, name: string, place: Node): void {
    const code = isUnsupported(findBuiltin(module)?.[name]) ? "unsupported-import" : IMPORTS.get(`${module} ${name}`);
    if (code !== undefined) this.report(code, `${name} of ${module}`, place);
  }
}
