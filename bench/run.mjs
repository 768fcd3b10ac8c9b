// Runs each workload on workerd and on solid-workerd in turn, and prints a Markdown table of the medians.
import { parseArgs } from "node:util";
import { BINARY } from "../compat-tests/lib/project.mjs";
import { percentile } from "./load.mjs";
import { startOurs, startWorkerd, WRANGLER } from "./servers.mjs";
import { measureDev } from "./startup.mjs";
import { workloads } from "./workloads.mjs";

const { values: options, positionals: patterns } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "3" }, rounds: { type: "string", default: "3" }, threads: { type: "string" } },
});
const WARM_UP_SECONDS = 1;
const RESIDENT_OBJECTS = 1000;

const isWanted = (name) => patterns.length === 0 || patterns.some((pattern) => new RegExp(pattern, "i").test(name));
const starters = [startWorkerd, () => startOurs(options.threads ? ["--threads", options.threads] : [])];
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const round = (value) => Number(value.toPrecision(3)).toLocaleString("en-US");
const verdict = (ratio, goal) => [`**${ratio.toFixed(1)}x**`, `${goal}x${ratio < goal ? " (missed)" : ""}`];

/** Measures theirs, then ours, for each round. Gives the median of each figure, for each of the two. */
async function alternate(subjects, measure) {
  const samples = subjects.map(() => []);
  for (let i = 0; i < Number(options.rounds); i++) {
    for (const [index, subject] of subjects.entries()) samples[index].push(await measure(subject));
  }
  const median = (runs, figure) => [figure, percentile(runs.map((run) => run[figure]), 0.5)];
  return samples.map((runs) => Object.fromEntries(Object.keys(runs[0]).map((figure) => median(runs, figure))));
}

/** Only one server runs at a time, so that neither pays for the other's background work. */
const onNewServer = (measure) => async (start) => {
  const server = await start();
  try {
    return await measure(server);
  } finally {
    await server.kill();
  }
};

row("Workload", "workerd /s", "Ours /s", "Ratio", "Goal", "workerd p50, p99 ms", "Ours p50, p99 ms", "CPU µs each: workerd, ours");
row(...Array(8).fill("---"));
for (const { name, goal, run } of workloads.filter((workload) => isWanted(workload.name))) {
  const [theirs, ours] = await alternate(starters, onNewServer(async (server) => {
    await run(server, WARM_UP_SECONDS);
    const before = server.cpuMicroseconds();
    const result = await run(server, Number(options.seconds));
    return { ...result, cpu: (server.cpuMicroseconds() - before) / result.count };
  }));
  const latencies = [theirs, ours].map(({ p50, p99 }) => `${round(p50)}, ${round(p99)}`);
  row(name, round(theirs.rate), round(ours.rate), ...verdict(ours.rate / theirs.rate, goal), ...latencies, `${round(theirs.cpu)}, ${round(ours.cpu)}`);
}

console.log();
row("Cost", "workerd or `wrangler dev`", "Ours", "Ratio", "Goal");
row(...Array(5).fill("---"));
const cost = (name, goal, unit, [theirs, ours]) => row(name, `${round(theirs)} ${unit}`, `${round(ours)} ${unit}`, ...verdict(theirs / ours, goal));

if (isWanted("Memory per resident object")) {
  const results = await alternate(starters, onNewServer(async (server) => {
    const create = async (count) => {
      for (let made = 0; made < count; made += 20) await Promise.all(Array.from({ length: 20 }, () => server.waitForReply("/new")));
      return server.residentKilobytes();
    };
    const before = await create(100);
    return { kilobytes: ((await create(RESIDENT_OBJECTS)) - before) / RESIDENT_OBJECTS };
  }));
  cost("Memory per resident object", 2, "KB", results.map(({ kilobytes }) => kilobytes));
}

for (const [size, bytes, goal] of [["small project", 0, 10], ["3 MB bundle", 3_000_000, 1]]) {
  if (!isWanted(`dev start-up and reload, ${size}`)) continue;
  const results = await alternate([WRANGLER, BINARY], (program) => measureDev(program, bytes));
  cost(`\`dev\` launch to first object reply, ${size}`, goal, "ms", results.map(({ start }) => start));
  cost(`\`dev\` save to new reply, ${size}`, 1, "ms", results.map(({ reload }) => reload));
}
