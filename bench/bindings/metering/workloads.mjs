import { requests } from "../../load.mjs";

const workload = (name, path) => ({ name, run: (server, seconds) => requests(server, seconds, { path, connections: 32 }) });

export const workloads = [
  workload("Analytics Engine, a small point", "/small"),
  workload("Analytics Engine, 25 small points", "/many"),
  workload("Analytics Engine, a point of 16 KB", "/large"),
  workload("Version metadata", "/version"),
];
