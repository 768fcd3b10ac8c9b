import { requests } from "../../load.mjs";

const workload = (name, options) => ({ name, run: (server, seconds) => requests(server, seconds, { connections: 16, ...options }) });

export const prepare = async (server) => (await fetch(`${server.url}/fill`)).text();

export const workloads = [
  workload("R2 put, 1 KB", { path: "/put", postBytes: 1000 }),
  workload("R2 get, 1 KB", { path: "/small" }),
  workload("R2 list of 1,000 keys", { path: "/list", connections: 4 }),
  workload("R2 list of 1,000 keys, made into JSON", { path: "/list-json", connections: 4 }),
  workload("R2 list of 100 keys with metadata", { path: "/list-metadata", connections: 4 }),
  workload("R2 list of 20 folders", { path: "/folders", connections: 4 }),
  workload("R2 get, 10 MB", { path: "/large", connections: 2 }),
  workload("R2 get, 10 MB, eight objects in turn", { path: "/each-large", connections: 2 }),
  workload("R2 put, 10 MB", { path: "/put", postBytes: 10_000_000, connections: 2 }),
];
