// One `solid-workerd test-host`: an empty server, in which one test file runs.
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import type { Answer, FromDriver, FromRunner, Questions, RunnerSettings } from "../../js-api/src/testing/wire.ts";
import { Lane, readFrames, writeFrame } from "./channel.ts";
import type { Setup, Started } from "./setup.ts";

interface Events {
  started: [{ Ok: Started } | { Err: string }];
  message: [FromRunner];
  question: [Question];
  answer: [Answer];
  /** It ended without being told to. */
  error: [Error];
}

export type Question = readonly [name: keyof Questions, parameters: readonly unknown[]];

/** All that a host is told until Vitest's worker listens in it. */
export interface Opening {
  readonly setup: Setup;
  readonly settings: RunnerSettings;
  readonly questions: readonly Question[];
  readonly answers: readonly Answer[];
}

export function answerOf(questions: Questions, [name, parameters]: Question): Promise<Answer> {
  return (Reflect.apply(questions[name], undefined, parameters) as Promise<unknown>).then(
    (value) => ({ value }),
    (error: Error) => ({ error: error.message }),
  );
}

let count = 0;
const running = new Set<HostProcess>();
let spare: HostProcess | undefined;

export class HostProcess extends EventEmitter<Events> {
  readonly #stateFolder = fileURLToPath(new URL(`state-${++count}`, import.meta.url));
  // In a process group of its own, so that Ctrl-C reaches Vitest alone. It ends when its socket closes.
  readonly #child = spawn(process.env.SOLID_WORKERD_TEST_BINARY!, ["test-host", this.#stateFolder], {
    stdio: ["ignore", "inherit", "inherit", "pipe"],
    detached: true,
  });
  readonly #socket = this.#child.stdio[3] as Socket;
  readonly #ended = once(this.#child, "exit").catch((error: Error) => [error.message]);
  #failure: Error | undefined;

  private constructor() {
    super();
    running.add(this);
    this.keepDriverRunning(false);
    // The exit says more.
    this.#socket.on("error", () => {});
    readFrames(this.#socket, (lane, value) => {
      if (lane === Lane.Setup) this.emit("started", value as Events["started"][0]);
      else if (lane === Lane.Message) this.emit("message", value as FromRunner);
      else this.emit("question", value as Question);
    });
    void this.#ended.then(([code, signal]) => {
      running.delete(this);
      this.#failure = new Error(`The test file's solid-workerd process ended with ${signal ?? `exit code ${code}`}.`);
      if (this.listenerCount("error") > 0) this.emit("error", this.#failure);
    });
  }

  /** So that the next test file does not wait for a server to start. */
  static startSpare(): void {
    spare ??= new HostProcess();
  }

  static killAll(): void {
    for (const host of running) host.kill();
  }

  static take(): HostProcess {
    const host = spare ?? new HostProcess();
    spare = undefined;
    host.keepDriverRunning(true);
    return host;
  }

  keepDriverRunning(keeps: boolean): void {
    for (const handle of [this.#child, this.#socket]) handle[keeps ? "ref" : "unref"]();
  }

  async start(setup: Setup, questions: Questions): Promise<Started> {
    if (this.#failure) throw this.#failure;
    this.answerWith(questions);
    writeFrame(this.#socket, Lane.Setup, setup);
    const [result] = (await once(this, "started")) as Events["started"];
    if ("Err" in result) throw Object.assign(new Error(result.Err), { stack: "" });
    return result.Ok;
  }

  answerWith(questions: Questions): this {
    return this.on("question", (question) => {
      void answerOf(questions, question).then((answer) => {
        this.emit("answer", answer);
        writeFrame(this.#socket, Lane.Question, answer);
      });
    });
  }

  /** Says it all at once. Gives nothing if the host fails, or asks other questions than those that were answered. */
  rehearse({ setup, settings, questions, answers }: Opening): Promise<Started | undefined> {
    writeFrame(this.#socket, Lane.Setup, setup);
    this.send(settings);
    for (const answer of answers) writeFrame(this.#socket, Lane.Question, answer);
    let [started, asked] = [undefined as Started | undefined, 0];
    return new Promise<Started | undefined>((resolve) => {
      this.on("error", () => resolve(undefined));
      this.on("started", (result) => ("Ok" in result ? (started = result.Ok) : resolve(undefined)));
      this.on("question", (question) => isDeepStrictEqual(question, questions[asked++]) || resolve(undefined));
      this.on("message", ({ topic }) => resolve(topic === "ready" && asked === questions.length ? started : undefined));
    }).finally(() => this.removeAllListeners());
  }

  send(message: FromDriver): void {
    writeFrame(this.#socket, Lane.Message, message);
  }

  kill(): void {
    this.#child.kill("SIGKILL");
  }

  async stop(): Promise<void> {
    this.removeAllListeners();
    this.kill();
    await this.#ended;
    await rm(this.#stateFolder, { recursive: true, force: true });
  }
}
