import { attempt, sleep } from "../../lib/probe.js";

export const bytes = (...values) => new Uint8Array(values);
export const byteStream = (source) => new ReadableStream({ type: "bytes", ...source });
export const byob = (stream) => stream.getReader({ mode: "byob" });

/** What a promise settles with, or "pending". */
export const outcome = (promise) => Promise.race([attempt(() => promise), sleep(30).then(() => "pending")]);

/** Every chunk, then the error if there is one. */
export async function drain(stream) {
  const seen = [];
  try {
    for await (const chunk of stream) seen.push(chunk);
  } catch (error) {
    seen.push(error);
  }
  return seen;
}

/** A stream with its controller. */
export function controlled(source = {}, strategy = {}) {
  let controller;
  const stream = new ReadableStream({ ...source, start: (given) => void (controller = given) }, strategy);
  return { stream, controller };
}
