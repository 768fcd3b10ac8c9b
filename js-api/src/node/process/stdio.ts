// The standard streams: no input, and output that goes to the log a line at a time.
import { log, LogLevel } from "../../core/log.ts";
import { type Done, Readable, Writable } from "../stream/classes.ts";
import { StringDecoder } from "../string-decoder.ts";
import { nextTick } from "./for-packages.ts";

function output(fd: number, name: string): Writable {
  const decoder = new StringDecoder();
  let unfinished = "";
  const print = (line: string): void => log(LogLevel.Info, `${name}: ${line}`);
  const flush = (): void => {
    if (unfinished !== "") print(unfinished);
    unfinished = "";
  };
  const stream = new Writable({
    write(chunk: Uint8Array, _encoding: string, done: Done) {
      const lines = (unfinished + decoder.write(chunk)).split("\n");
      unfinished = lines.pop()!;
      lines.forEach(print);
      if (unfinished !== "") nextTick(flush);
      done();
    },
  });
  // Every request shares the stream, so a pipe that finishes must not close it.
  const end = (chunk?: unknown, ...rest: unknown[]): Writable => {
    if (chunk !== undefined && typeof chunk !== "function") stream.write(chunk);
    const done = [chunk, ...rest].find((value) => typeof value === "function");
    if (done) nextTick(done as Done);
    return stream;
  };
  return Object.assign(stream, { fd, end, readable: false, _type: "fs", _isStdio: true });
}

export const stdout = output(1, "stdout");
export const stderr = output(2, "stderr");
export const stdin = Object.assign(new Readable({ read: () => stdin.push(null) }), { fd: 0 }) as Readable;
