// `node:os`: workerd's fixed answers, never the host's.
import unenv from "unenv/node/os";
import { validateNumber } from "./validators.ts";

const FACTS = {
  arch: "x64",
  availableParallelism: 1,
  cpus: [],
  endianness: "LE",
  freemem: 0,
  getPriority: 0,
  homedir: "/tmp/",
  hostname: "localhost",
  loadavg: [0, 0, 0],
  machine: "x86_64",
  networkInterfaces: {},
  platform: "linux",
  release: "",
  tmpdir: "/tmp/",
  totalmem: 0,
  type: "Linux",
  uptime: 0,
  userInfo: {},
  version: "",
};

export default {
  ...Object.fromEntries(Object.entries(FACTS).map(([name, fact]) => [name, () => JSON.parse(JSON.stringify(fact))])),
  constants: unenv.constants,
  devNull: "/dev/null",
  EOL: "\n",
  setPriority(pid: unknown, priority: unknown): void {
    validateNumber(pid, "pid");
    validateNumber(priority, "priority");
  },
};
