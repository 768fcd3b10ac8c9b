// Runs a command with SOLID_WORKERD_STORE set to an empty database, on a PostgreSQL server that ends with it.
// usage: node with-store.mjs PROGRAM [argument...]
import { spawn } from "node:child_process";
import { newStore } from "./lib/launch.mjs";

const [program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: "inherit", env: { ...process.env, SOLID_WORKERD_STORE: await newStore() } });
process.on("exit", () => child.kill());
child.on("exit", (code) => process.exit(code ?? 1));
