// Bundles src/ and prints a JSON object of script name -> source.
//
// "main" goes into the snapshot. The others are CommonJS scripts that src/node/loader.ts evaluates on first use: one
// for each file of src/node/, src/check/, src/testing/ and the built-in classes, named by its path in src/, and one for
// each npm entry point that those name. "test-driver" is that folder of the repository, for Node.js,
// and "inspector/*" are the files of that page.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join, posix, sep } from "node:path";
import { build, transform } from "esbuild";

const SOURCES = join(import.meta.dirname, "src");
// Workers code can get at the exports of a lazy script, so a file that exports the ops must not be one.
const NODE_FILES_IN_MAIN = ["node/crypto/ops.ts", "node/index.ts", "node/loader.ts", "node/table.ts"];
const OUTPUT = { target: "esnext", legalComments: "none" };
const BUNDLE = { ...OUTPUT, absWorkingDir: import.meta.dirname, bundle: true, write: false };

const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((file) => file.replaceAll(sep, "/"));

const classFiles = Object.values(JSON.parse(readFileSync(join(SOURCES, "builtin-classes/registry.json"), "utf8")));
const isLazy = (name) => /^(node|check|testing)\//.test(name) || name.includes("/builtin/") || classFiles.includes(name);
const ownFiles = filesIn(SOURCES).filter(
  (name) => name.endsWith(".ts") && isLazy(name) && !NODE_FILES_IN_MAIN.includes(name),
);

/** What the lazy scripts import from the snapshot. */
const shared = new Set();
/** Every module of unenv is there for the Workers whose dates or flags make Wrangler bundle it. */
const packages = new Set(
  filesIn(join(import.meta.dirname, "node_modules/unenv/dist/runtime/node"))
    .filter((file) => file.endsWith(".mjs") && !file.startsWith("internal/"))
    .map((file) => `unenv/node/${file.slice(0, -".mjs".length)}`),
);

function scriptNamed(specifier, importer) {
  if (specifier.startsWith("node:")) return specifier;
  const isOwn = specifier.startsWith(".");
  const name = isOwn ? posix.join(posix.dirname(importer), specifier) : specifier;
  if (!ownFiles.includes(name)) (isOwn || name.startsWith("ext:") ? shared : packages).add(name);
  return name;
}

async function ownScript(name) {
  const source = readFileSync(join(SOURCES, name), "utf8");
  const tsconfigRaw = { compilerOptions: { alwaysStrict: true, verbatimModuleSyntax: true } };
  const { code } = await transform(source, { ...OUTPUT, loader: "ts", format: "cjs", sourcefile: name, tsconfigRaw });
  const linked = code.replace(/(?<![\w.])require\("([^"]+)"\)/g, (_, to) => `require("${scriptNamed(to, name)}")`);
  return [name, linked];
}

/** Packages get this runtime's modules in place of the stand-ins that they depend on. */
const nodeModules = {
  name: "node-modules",
  setup({ onResolve }) {
    // Our `node:fs` imports unenv's, which would otherwise import it back.
    onResolve({ filter: /^node:fs\/promises$/ }, ({ resolveDir }) => ({ path: join(resolveDir, "fs/promises.mjs") }));
    onResolve({ filter: /^(node:.*|(buffer|events|path|stream|string_decoder|url|util)\/?)$/ }, ({ path }) => ({
      path: `node:${path.replace(/^node:|\/$/g, "")}`,
      external: true,
    }));
    onResolve({ filter: /^process\/?$/ }, () => ({ path: "node/process/for-packages.ts", external: true }));
  },
};

async function packageScripts() {
  const names = [...packages];
  const { outputFiles } = await build({
    ...BUNDLE,
    entryPoints: names.map((name, index) => ({ in: name, out: `${index}` })),
    outdir: "scripts",
    format: "cjs",
    minifyWhitespace: true,
    // Only imported where there is no global `AbortController`.
    external: ["abort-controller"],
    define: { window: "undefined" },
    banner: { js: `"use strict";var process=require("node/process/for-packages.ts");{` },
    footer: { js: "}" },
    plugins: [nodeModules],
  });
  return outputFiles.map(({ path, text }) => [names[/(\d+)\.js$/.exec(path)[1]], text]);
}

async function mainScript() {
  const names = [...shared].sort();
  const contents = [
    `import "./main.ts";`,
    `import { shareWithLazyScripts } from "./node/loader.ts";`,
    ...names.map((name, index) => `import * as shared${index} from "${name.startsWith("ext:") ? "" : "./"}${name}";`),
    `shareWithLazyScripts({ ${names.map((name, index) => `"${name}": shared${index}`).join(", ")} });`,
  ].join("\n");
  const stdin = { contents, resolveDir: SOURCES };
  const { outputFiles } = await build({ ...BUNDLE, stdin, format: "esm", external: ["ext:*"] });
  return outputFiles[0].text;
}

async function driverScript() {
  const entryPoints = ["../test-driver/src/main.ts"];
  const { outputFiles } = await build({ ...BUNDLE, entryPoints, format: "esm", platform: "node", target: "node20" });
  return outputFiles[0].text;
}

async function inspectorFiles() {
  const folder = join(import.meta.dirname, "../inspector/src");
  const { outputFiles } = await build({
    ...BUNDLE,
    entryPoints: [
      { in: join(folder, "main.tsx"), out: "page" },
      { in: join(folder, "style/page.css"), out: "page" },
      join(folder, "index.html"),
      join(folder, "icon.svg"),
    ],
    outdir: "inspector",
    format: "esm",
    minify: true,
    loader: { ".html": "copy", ".svg": "copy" },
    tsconfigRaw: { compilerOptions: { jsx: "react-jsx", jsxImportSource: "preact" } },
    nodePaths: [join(import.meta.dirname, "node_modules")],
  });
  return outputFiles.map(({ path, text }) => [`inspector/${basename(path)}`, text]);
}

const own = await Promise.all(ownFiles.map(ownScript));
const [main, bundled, driver, page] = await Promise.all([mainScript(), packageScripts(), driverScript(), inspectorFiles()]);
process.stdout.write(JSON.stringify({ main, "test-driver": driver, ...Object.fromEntries([...own, ...bundled, ...page]) }));
