import fs from "node:fs";
import files from "node:fs/promises";
import { builtinModules, createRequire, isBuiltin } from "node:module";
import os from "node:os";
import { createHistogram, performance as modulePerformance } from "node:perf_hooks";
import { text } from "node:stream/consumers";
import { attempts, probe } from "../../lib/probe.js";

const builtin = (name) => process.getBuiltinModule(name);
const codeOf = (run) => {
  try {
    return run();
  } catch (error) {
    return error.code;
  }
};

probe("process", () =>
  attempts({
    env: () => Object.entries(process.env).sort(),
    envHoldsText: () => Object.assign(process.env, { COUNT: 3 }).COUNT + delete process.env.COUNT,
    identity: () => [
      process.version,
      process.platform,
      process.arch,
      process.pid,
      process.argv,
      process.title,
      `${process}`,
    ],
    folder: () => [process.cwd(), process.chdir("/tmp"), process.cwd(), codeOf(() => process.chdir("/etc"))],
    builtins: () => [builtin("node:os") === os, builtin("nothing"), typeof builtin("cloudflare:workers").DurableObject],
    output: () => [process.stdout.fd, process.stdout.isTTY, process.stdout.writable, process.stderr.fd],
    input: () => text(process.stdin),
    warning: () => new Promise((resolve) => process.once("warning", resolve).emitWarning("careful", "Odd")),
    kill: () => process.kill(1),
    globals: () => [
      global === globalThis,
      ["process", "Buffer", "global"].map((name) => Object.keys(globalThis).includes(name)),
    ],
  }),
);

probe("os", () =>
  Object.entries(os)
    .filter(([name]) => name !== "constants" && name !== "setPriority")
    .map(([name, value]) => [name, typeof value === "function" ? value() : value])
    .sort(),
);

probe("module", () =>
  attempts({
    required: () => createRequire("/")("os") === os,
    missing: () => createRequire("/")("nothing"),
    names: () => [builtinModules.length, isBuiltin("fs"), isBuiltin("node:fs/promises"), isBuiltin("hono")],
    everyOneLoads: () => builtinModules.filter((name) => !name.startsWith("_") && builtin(name) === undefined),
  }),
);

probe("files-are-in-memory", () =>
  attempts({
    host: () => [fs.existsSync("/etc/passwd"), fs.existsSync("/proc"), codeOf(() => fs.readFileSync("/etc/hosts"))],
    startsEmpty: () => fs.readdirSync("/tmp"),
    async written() {
      await files.mkdir("/tmp/a/b", { recursive: true });
      fs.writeFileSync("/tmp/a/b/note", "one");
      await files.appendFile("/tmp/a/b/note", " two");
      const stats = fs.statSync("/tmp/a/b/note");
      return [await text(fs.createReadStream("/tmp/a/b/note")), stats.size, stats.isFile(), stats instanceof fs.Stats];
    },
    callback: () => new Promise((resolve) => fs.readFile("/tmp/a/b/note", "utf8", (...results) => resolve(results))),
    bundle: () => [
      fs.readFileSync("/bundle/index.js", "utf8").includes("files-are-in-memory"),
      fs.existsSync("index.js"),
    ],
    readOnly: () => ["/bundle/new", "/new"].map((name) => codeOf(() => fs.writeFileSync(name, "")) !== undefined),
  }),
);

probe("files-end-with-the-request", () => fs.readdirSync("/tmp"));

probe("what-a-worker-cannot-do", () =>
  attempts({
    spawn: () => builtin("child_process").spawn("ls"),
    exec: () => builtin("child_process").execSync("ls"),
    vm: () => builtin("vm").runInThisContext("1"),
    worker: () => new (builtin("worker_threads").Worker)("x"),
    serialize: () => builtin("v8").serialize(1),
    http2: () => builtin("http2").createServer(),
    sqlite: () => new (builtin("node:sqlite").DatabaseSync)(":memory:"),
    wasi: () => new (builtin("wasi").WASI)(),
    repl: () => builtin("repl").start(),
    inspector: () => new (builtin("inspector").Session)(),
    harmless: () => [builtin("tty").isatty(1), builtin("worker_threads").isMainThread, builtin("cluster").isPrimary],
  }),
);

probe("console-and-performance", () =>
  attempts({
    same: () => [builtin("console") === console, modulePerformance === performance],
    async ownConsole() {
      const output = new (builtin("stream").PassThrough)();
      const own = new (builtin("console").Console)(output);
      own.log("%s!", "hi", { a: 1 });
      own.group("group");
      own.count();
      own.groupEnd();
      own.error("last");
      return text(output.end());
    },
    histogram() {
      const histogram = createHistogram();
      for (const value of [1, 2, 3, 10]) histogram.record(value);
      return [histogram.count, histogram.min, histogram.max, histogram.mean, histogram.percentile(50)];
    },
  }),
);
