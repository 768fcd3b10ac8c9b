// Node compatibility by flag, at a date when Wrangler still filled workerd's gaps from unenv.
import { spawn } from "child_process";
import { Readable } from "stream";
import fs from "node:fs";
import os from "node:os";
import importedProcess from "node:process";
import util from "node:util";
import { attempts, probe, worker } from "../../lib/probe.js";

probe("process", () => [
  importedProcess === process,
  { ...process.env },
  [process.version, process.versions, process.platform, process.title, process.argv, process.pid, process.cwd()],
  [typeof process.on, typeof process.stdout.write, typeof process.hrtime.bigint()],
  process.getBuiltinModule("stream").Readable === Readable,
]);

probe("filled-gaps", () =>
  attempts({
    read: () => fs.readFileSync("/etc/hosts"),
    exists: () => fs.existsSync("/tmp"),
    spawn: () => spawn("ls"),
    os: () => [os.platform(), os.tmpdir(), os.hostname(), os.EOL],
    endOfLife: () => typeof util.isString,
  }),
);

export default worker;
