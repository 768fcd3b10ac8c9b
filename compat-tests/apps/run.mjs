// Runs each app's check against a server, crashes the server, and checks again.
// With --from or --to, Wrangler is the server of one phase, and the data is imported or exported in between.
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Deployment, newStore } from "../lib/launch.mjs";
import { freePort, isFree } from "../lib/ports.mjs";
import { ServerProcess } from "../lib/process.mjs";
import { knownDifferences, Tally } from "../lib/tally.mjs";
import { until } from "../lib/wait.mjs";

const USAGE = `usage: node run.mjs --cmd "<server command>" [--serve | --cluster] [--from "<wrangler>" | --to "<wrangler>"]
  [--strict] [--ports LOW-HIGH] [app...] [-- extra arguments]`;
const PHASES = ["first", "second"];
const CHECK_TIMEOUT_MS = 20_000;

function usage(problem) {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

const argv = process.argv.slice(2);
const extraArgs = argv.includes("--") ? argv.splice(argv.indexOf("--")).slice(1) : [];
let options, requested;
try {
  ({ values: options, positionals: requested } = parseArgs({
    args: argv,
    options: {
      cmd: { type: "string" },
      from: { type: "string" },
      to: { type: "string" },
      serve: { type: "boolean" },
      cluster: { type: "boolean" },
      strict: { type: "boolean" },
      ports: { type: "string" },
    },
    allowPositionals: true,
  }));
} catch (error) {
  usage(error.message);
}
if (!options.cmd?.trim()) usage("--cmd is required");
if (options.from && options.to) usage("give --from or --to, not both");
const [lowPort, highPort] = options.ports?.split("-").map(Number) ?? [];
if (options.ports && !(lowPort > 0 && lowPort <= highPort && highPort < 65536)) usage("bad --ports range");

/** The command is split on spaces, honouring quotes; no shell is involved. */
function start(command, args, cwd) {
  const [program, ...first] = [...command.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((match) => match[1] ?? match[2] ?? match[3]);
  // It starts inside the app folder, so a relative path is resolved first.
  return new ServerProcess(program.includes("/") ? resolve(program) : program, [...first, ...args], { cwd });
}

const root = import.meta.dirname;
const known = readdirSync(root).filter((name) => existsSync(join(root, name, "check.mjs"))).sort();
for (const app of requested) if (!known.includes(app)) usage(`unknown app: ${app}`);

// Any HTTP status counts. No app routes this path to a Durable Object.
async function isAnswering(server, url) {
  if (server.hasEnded) throw new Error("server exited before answering");
  try {
    const response = await fetch(`${url}/`, { signal: AbortSignal.timeout(2000) });
    await response.body?.cancel();
    return true;
  } catch {
    return false;
  }
}

/** What went wrong, as lines: none if the phase passed. */
async function runPhase(cwd, { port, store, state }, phase, wrangler) {
  const url = `http://127.0.0.1:${port}`;
  const server = wrangler
    ? new Deployment((flags) => start(wrangler, [...flags, "--inspector-port", "0"], cwd), cwd, { port, state })
    : new Deployment((flags) => start(options.cmd, [...flags, ...extraArgs], cwd), cwd, { serve: options.serve, port, store, state });
  let check;
  try {
    await server.othersStarted();
    await until(() => isAnswering(server, url), { what: () => "the server to answer" });
    check = new ServerProcess(process.execPath, ["check.mjs", url, phase], { cwd });
    const { code, signal } = await check.exited({ timeoutMs: CHECK_TIMEOUT_MS });
    if (code !== 0) throw new Error(`check exited with ${code ?? signal}`);
    return [];
  } catch (error) {
    const tail = (child) => child?.output.slice(-4000).trim().split("\n") ?? [];
    return [`${phase}: ${error.message}`, "--- check output", ...tail(check), "--- server output", ...tail(server)];
  } finally {
    await Promise.all([server.signal("SIGKILL"), check?.kill()]);
    await until(() => isFree(port), { timeoutMs: 5000, what: () => `port ${port} to be free after SIGKILL` });
  }
}

/** Runs `import wrangler` or `export`, and gives what went wrong. */
async function move(command, cwd, { store, state }) {
  const moving = start(options.cmd, [...command, ...(store ? ["--store", store] : ["--persist-to", state])], cwd);
  return (await moving.exited()).code === 0 ? [] : [`${command[0]} failed`, ...moving.output.trim().split("\n")];
}

async function runApp(app) {
  const folder = join(root, app);
  const differences = options.strict ? new Map() : knownDifferences(folder, options);
  const port = await freePort(lowPort, highPort);
  const store = options.cluster && (await newStore());
  for (const phase of PHASES) {
    // A cluster needs nothing from its disks.
    const ours = { port, store, state: join(states, app, store ? phase : "") };
    const theirs = { port, state: join(states, `${app}.wrangler`) };
    const wrangler = phase === "first" ? options.from : options.to;
    const problems = await runPhase(folder, wrangler ? theirs : ours, phase, wrangler);
    if (phase === "first" && options.from) problems.push(...(await move(["import", "wrangler", theirs.state], folder, ours)));
    if (phase === "first" && options.to) problems.push(...(await move(["export", theirs.state], folder, ours)));
    const reason = differences.get(phase);
    if (!problems.length && !reason) continue;
    if (problems.length && reason) console.log(`KNOWN ${app} (${reason})`);
    return tally.judge(app, problems, reason);
  }
  console.log(`PASS ${app}`);
  tally.judge(app, []);
}

const states = mkdtempSync(join(tmpdir(), "app-states-"));
process.on("exit", () => rmSync(states, { recursive: true, force: true, maxRetries: 5 }));
const tally = new Tally();
for (const app of requested.length ? requested : known) await runApp(app);
tally.close();
