// Keeps what a view shows up to date. A hidden tab asks for nothing, and what is shown stays while the server is away.
import { useEffect, useRef, useState } from "preact/hooks";
import { call, connection, Unreachable } from "./server.ts";
import { Shared, useShared } from "./shared.ts";
import type { Calls } from "./wire.ts";

export const LIVE_MS = 2000;
const RETRY_MS = 1000;
/** A slow call waits this many times its own length, so an open page takes a small share of the server. */
const REST_FACTOR = 10;
const LONGEST_REST_MS = 30_000;

export interface Loaded<Data> {
  readonly data?: Data;
  readonly error?: string;
  /** `data` is for earlier parameters. */
  readonly isStale?: boolean;
}

const changes = new Shared(0);

export function reloadAll(): void {
  changes.value++;
}

connection.watch((state) => state === "live" && reloadAll());

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Runs `step`, then again each `everyMs` after it ends, or sooner if it did not reach the server. Returns how to stop. */
export function repeat(step: (signal: AbortSignal) => Promise<void>, onError: (message: string) => void, everyMs: number): () => void {
  const stop = new AbortController();
  const { signal } = stop;
  let timer: number | undefined;
  const runWhenVisible = (): void => {
    if (document.hidden) document.addEventListener("visibilitychange", runWhenVisible, { once: true, signal });
    else void run();
  };
  const run = async (): Promise<void> => {
    const startedMs = performance.now();
    let pauseMs = everyMs;
    try {
      await step(signal);
      pauseMs = Math.max(pauseMs, Math.min(REST_FACTOR * (performance.now() - startedMs), LONGEST_REST_MS));
    } catch (error) {
      if (error instanceof Unreachable) pauseMs = RETRY_MS;
      else if (!signal.aborted) onError(messageOf(error));
    }
    if (!signal.aborted) timer = setTimeout(runWhenVisible, pauseMs);
  };
  void run();
  return () => {
    stop.abort();
    clearTimeout(timer);
  };
}

/** With a `version`, it asks again only once that has changed. So reading an object's data does not keep it in memory. */
export function useCall<Name extends keyof Calls>(name: Name, parameters: Calls[Name][0], everyMs = LIVE_MS, version?: string): Loaded<Calls[Name][1]> {
  const key = JSON.stringify(parameters);
  const [loaded, setLoaded] = useState<Loaded<Calls[Name][1]> & { key: string }>({ key });
  const change = useShared(changes);
  const latest = useRef(version);
  latest.current = version;
  useEffect(() => {
    let shown: string | undefined;
    const load = async (signal: AbortSignal): Promise<void> => {
      const wanted = latest.current;
      if (wanted !== undefined && wanted === shown) return;
      const data = await call(name, parameters, signal).catch((error: unknown) => {
        if (!(error instanceof Unreachable)) shown = wanted;
        throw error;
      });
      shown = wanted;
      setLoaded({ key, data });
    };
    return repeat(load, (error) => setLoaded({ key, error }), everyMs);
  }, [name, key, everyMs, change]);
  return loaded.key === key ? loaded : { data: loaded.data, isStale: true };
}
