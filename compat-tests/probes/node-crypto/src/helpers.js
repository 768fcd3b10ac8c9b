import { Buffer } from "node:buffer";

export const MESSAGE = Buffer.from("A message that is longer than two blocks of AES.");
export const counting = (length) => Buffer.from(Array.from({ length }, (_, i) => i));

function shown(value) {
  if (typeof value === "bigint") return `${value}n`;
  if (Buffer.isBuffer(value)) return `Buffer ${value.toString("hex")}`;
  if (value instanceof ArrayBuffer) return `ArrayBuffer ${Buffer.from(value).toString("hex")}`;
  if (Array.isArray(value)) return value.map(shown);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, shown(member)]));
}

/** What each function gives, or its error with Node's code. */
export async function outcomes(cases) {
  const seen = {};
  for (const [name, run] of Object.entries(cases)) {
    try {
      seen[name] = shown(await run());
    } catch (error) {
      seen[name] = `${error.name} [${error.code}] ${error.message}`;
    }
  }
  return seen;
}

export const forEach = (names, run) => outcomes(Object.fromEntries(names.map((name) => [name, () => run(name)])));

/** Everything that a transform stream gives for these chunks. */
export function through(stream, ...chunks) {
  return new Promise((resolve, reject) => {
    const pieces = [];
    stream.on("data", (piece) => pieces.push(piece)).on("error", reject);
    stream.on("end", () => resolve(Buffer.concat(pieces)));
    for (const chunk of chunks) stream.write(chunk);
    stream.end();
  });
}
