// The names of system errors and signals, by Linux's numbers.
import * as constants from "unenv/node/internal/os/constants";
import { outOfRange } from "../errors.ts";
import { validateNumber, validateOneOf } from "../validators.ts";

/** libuv's messages, for the errors that a Worker's files and sockets can give. */
const MESSAGES: Readonly<Record<string, string>> = {
  EACCES: "permission denied",
  EADDRINUSE: "address already in use",
  EAGAIN: "resource temporarily unavailable",
  EBADF: "bad file descriptor",
  EBUSY: "resource busy or locked",
  ECANCELED: "operation canceled",
  ECONNABORTED: "software caused connection abort",
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection reset by peer",
  EEXIST: "file already exists",
  EHOSTUNREACH: "host is unreachable",
  EINVAL: "invalid argument",
  EIO: "i/o error",
  EISDIR: "illegal operation on a directory",
  ELOOP: "too many symbolic links encountered",
  EMFILE: "too many open files",
  ENAMETOOLONG: "name too long",
  ENETUNREACH: "network is unreachable",
  ENOENT: "no such file or directory",
  ENOMEM: "not enough memory",
  ENOSPC: "no space left on device",
  ENOSYS: "function not implemented",
  ENOTCONN: "socket is not connected",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
  EPERM: "operation not permitted",
  EPIPE: "broken pipe",
  EROFS: "read-only file system",
  ETIMEDOUT: "connection timed out",
};

export function getSystemErrorMap(): Map<number, [name: string, message: string]> {
  // Reversed, so that a number with two names gets the first.
  const numbers = Object.entries<number>(constants.errno).reverse();
  return new Map(numbers.map(([name, number]) => [-number, [name, MESSAGES[name] ?? name]]));
}

function describe(number: unknown, part: 0 | 1): string {
  validateNumber(number, "err");
  if (number >= 0 || !Number.isSafeInteger(number)) throw outOfRange("err", "a negative integer", number);
  return getSystemErrorMap().get(number)?.[part] ?? `Unknown system error ${number}`;
}

export function getSystemErrorName(number: unknown): string {
  return describe(number, 0);
}

export function getSystemErrorMessage(number: unknown): string {
  return describe(number, 1);
}

export function convertProcessSignalToExitCode(signal: unknown): number {
  const signals: Record<string, number> = constants.signals;
  validateOneOf(signal, "signalCode", Object.keys(signals));
  return 128 + signals[signal];
}
