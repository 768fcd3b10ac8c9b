// The server's calls, each with its parameters and result: runtime/cli/src/inspector/calls.rs. Times are ms since the epoch.

export interface Class {
  readonly worker: string;
  readonly class: string;
}

export interface Target extends Class {
  readonly id: string;
  readonly facet?: number;
}

export interface About {
  readonly version: string;
  readonly isCluster: boolean;
  readonly outline: {
    readonly workers: readonly string[];
    readonly namespaces: readonly (Class & { readonly namespace: number })[];
    readonly queues: readonly string[];
  };
}

export interface ClassTotals extends Class {
  readonly objects: number;
  readonly sizeBytes: number;
  readonly awake: number;
  readonly sockets: number;
}

export interface Listed extends Target {
  readonly name: string | null;
  readonly sizeBytes: number;
  readonly node: number | null;
  readonly alarm: number | null;
  readonly sockets: number;
  readonly awake: readonly { readonly reason: string; readonly text: string }[] | null;
  readonly paused: Pause | null;
}

export interface Shown extends Listed {
  readonly facets: readonly { readonly facet: number; readonly path: readonly string[] }[];
}

export interface TableInfo {
  readonly name: string;
  readonly type: string;
  readonly sql: string;
  readonly rows: number | null;
  readonly columns: readonly { readonly name: string; readonly type: string }[];
}

export type Cell = null | number | string | { integer: string } | { real: string } | { blob: string } | { text: string };

export interface Rows {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly Cell[])[];
  readonly truncated: boolean;
  readonly rowsRead: number;
  readonly rowsWritten: number;
  readonly changed: boolean;
  readonly instance: Instance;
}

export type Instance = "asleep" | "kept" | "evicted" | "reset";

export interface StoredValue {
  readonly key: string;
  readonly sizeBytes: number;
  readonly text?: string;
  readonly value?: unknown;
  readonly error?: string;
}

export interface Point {
  readonly bookmark: string;
  readonly timeMs: number;
}

export interface Counts {
  readonly calls: number;
  readonly alarms: number;
  readonly cpuUs: number;
  readonly rowsRead: number;
  readonly rowsWritten: number;
  readonly commits: number;
  readonly errors: number;
}

/** An object as the counts and events name it. */
export interface Counted {
  readonly namespace: number;
  readonly id: string;
  readonly name: string | null;
}

export interface Pause {
  readonly sinceMs: number;
  readonly reason: string;
}

export interface Usage {
  readonly sinceMs: number;
  readonly total: Counts;
  readonly series: { readonly stepMs: number; readonly points: readonly { atMs: number; calls: number; commits: number; alarms: number }[] };
  readonly busiest: readonly (Counted & { readonly counts: Counts })[];
  readonly reports: readonly {
    readonly kind: "alarm-loop" | "crash-loop";
    readonly namespace: number;
    readonly objects: number;
    readonly sinceMs: number;
    readonly message: string;
    readonly examples: readonly (Counted & { readonly count: number })[];
  }[];
  readonly pausedCount: number;
  /** The newest. */
  readonly paused: readonly (Counted & Pause)[];
  readonly warnings: readonly string[];
}

export interface ObjectUsage {
  readonly counts: Counts;
  readonly paused: Pause | null;
  readonly backOff: { readonly failures: number; readonly untilMs: number; readonly cause: string } | null;
  readonly unattended: { readonly sinceMs: number; readonly runs: number; readonly reported: boolean } | null;
}

export interface LiveEvent extends Counted {
  readonly atMs: number;
  readonly kind: string;
  readonly text: string;
  readonly level?: string;
}

export interface Feed {
  readonly cursor: string;
  readonly missed: boolean;
  readonly events: readonly LiveEvent[];
}

export interface Queue {
  readonly ready: number;
  readonly bytes: number;
  /** 0 if no message is ready. */
  readonly oldestMs: number;
  readonly running: number;
  readonly delayed: number;
  readonly consumer: { readonly worker: string; readonly dead_letter_queue: string | null } | null;
  readonly sources: readonly string[];
}

export interface QueueMessage {
  readonly id: string;
  readonly sentMs: number;
  readonly dueMs: number;
  readonly failures: number;
  readonly contentType: string;
  readonly text: string;
}

export interface Letter {
  readonly id: string;
  readonly kind: string;
  readonly class: string;
  readonly object: string;
  readonly name: string | null;
  readonly target: string | null;
  readonly method: string;
  readonly attempts: number;
  readonly error: string;
  readonly diedAt: number;
}

export interface ClusterNode {
  readonly id: number;
  readonly address: string;
  readonly state: "live" | "expired" | "dead";
  readonly ageMs: number;
  readonly share: number;
  readonly classes: readonly string[];
}

type Nothing = Record<string, never>;
type Letters = { ids: readonly string[] | "all" };

export interface Calls {
  about: [Nothing, About];
  classes: [Nothing, { classes: ClassTotals[]; warnings: string[] }];
  list: [Class & { search?: string; awake?: true; cursor?: string; limit: number }, { objects: Listed[]; cursor: string | null; warnings: string[] }];
  show: [Target, Shown];
  tables: [Target, { tables: TableInfo[]; keys: number | null }];
  rows: [Target & { table: string; offset: number; limit: number; orderBy?: string; descending?: boolean }, Rows];
  sql: [Target & { sql: string; write: boolean; timeoutMs: number }, Rows];
  values: [Target & { prefix?: string; cursor?: string; limit: number }, { values: StoredValue[]; cursor: string | null }];
  history: [Target & { before?: number; limit: number }, { points: Point[] }];
  restore: [Target & ({ at: number } | { bookmark: string }), { undo: string | null }];
  alarm: [Target, unknown];
  evict: [Target & { force: boolean }, { instance: Instance }];
  delete: [Target, { undo: string | null }];
  pause: [Target, unknown];
  resume: [Target, unknown];
  usage: [Nothing, Usage];
  "object-usage": [Target, ObjectUsage];
  feed: [{ cursor?: string }, Feed];
  "object-feed": [Target & { cursor?: string }, Feed];
  queue: [{ queue: string }, Queue];
  "queue-messages": [{ queue: string }, QueueMessage[]];
  "retry-queue": [{ queue: string; to: string; limit: number }, number];
  "dead-letters": [{ after?: string; limit: number }, { total: number; letters: Letter[] }];
  "retry-dead-letters": [Letters, string[]];
  "drop-dead-letters": [Letters, string[]];
  nodes: [Nothing, ClusterNode[]];
}
