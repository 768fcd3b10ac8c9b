import { requests } from "../../load.mjs";

const workload = (name, path, connections) => ({ name, run: (server, seconds) => requests(server, seconds, { path, connections }) });

export async function prepare(server) {
  const response = await fetch(`${server.url}/fill`);
  if (!response.ok) throw new Error(await response.text());
}

export const workloads = [
  workload("D1, read one row", "/row", 32),
  workload("D1, read 10,000 rows", "/rows", 2),
  workload("D1, read 10,000 rows with `raw`", "/raw", 2),
  workload("D1, read 10,000 rows of one column", "/narrow", 2),
  workload("D1, read 1,000 rows of 40 columns", "/wide", 2),
  workload("D1, insert one row", "/insert", 32),
  workload("D1, a batch of 100 inserts", "/batch", 4),
  workload("Rate limit", "/limit", 32),
];
