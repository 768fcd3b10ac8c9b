// The SQL console. It only reads until its switch is on, and the switch is off again on each visit.
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { duration, plural } from "../../format.ts";
import { messageOf, reloadAll } from "../../loading.ts";
import { Switch } from "../../parts/fields.tsx";
import { Icon } from "../../parts/icon.tsx";
import { Empty, Notice } from "../../parts/states.tsx";
import { Pager } from "../../parts/table.tsx";
import { call } from "../../server.ts";
import type { Instance, Rows } from "../../wire.ts";
import { Cells } from "./cells.tsx";
import type { TabProps } from "./object.tsx";

const KEPT_STATEMENTS = 30;
const TIME_LIMITS_MS = [500, 5000, 30_000];
const FIRST_STATEMENT = "SELECT name, sql FROM sqlite_schema";
const AFTER_A_WRITE: Partial<Record<Instance, string>> = {
  evicted: "The object was evicted, so that it reads the change.",
  reset: "The object was reset, so that it reads the change.",
};

const earlierIn = (key: string): string[] => JSON.parse(sessionStorage.getItem(key) ?? "[]") as string[];

/** What was typed and not yet run outlasts a look at another tab. */
const drafts = new Map<string, string>();

export function Sql({ target }: TabProps): VNode {
  const key = `sql ${target.worker} ${target.class}`;
  const [earlier, setEarlier] = useState(() => earlierIn(key));
  const [sql, setSql] = useState(drafts.get(key) ?? earlier[0] ?? FIRST_STATEMENT);
  const [write, setWrite] = useState(false);
  const [timeoutMs, setTimeoutMs] = useState(TIME_LIMITS_MS[0]);
  const [isRunning, setRunning] = useState(false);
  const [outcome, setOutcome] = useState<{ result: Rows; tookMs: number } | { error: string }>();
  const editor = useRef<HTMLTextAreaElement>(null);
  drafts.set(key, sql);

  const run = async (): Promise<void> => {
    const text = editor.current!.value;
    if (isRunning || text.trim() === "") return;
    const kept = [text, ...earlier.filter((other) => other !== text)].slice(0, KEPT_STATEMENTS);
    const startedMs = performance.now();
    setRunning(true);
    setEarlier(kept);
    try {
      const result = await call("sql", { ...target, sql: text, write, timeoutMs });
      setOutcome({ result, tookMs: performance.now() - startedMs });
      if (result.changed) reloadAll();
    } catch (error) {
      setOutcome({ error: messageOf(error) });
    }
    setRunning(false);
    sessionStorage.setItem(key, JSON.stringify(kept));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = event.altKey ? { ArrowUp: 1, ArrowDown: -1 }[event.key] : undefined;
    if (step !== undefined) setSql(earlier[earlier.indexOf(sql) + step] ?? sql);
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void run();
    else return;
    event.preventDefault();
  };
  const recall = (text: string): void => {
    setSql(text);
    editor.current!.focus();
  };
  return (
    <>
      <section class={write ? "card console writes" : "card console"}>
        <textarea ref={editor} aria-label="SQL" rows={4} spellcheck={false} autocapitalize="off" data-search value={sql} onInput={({ currentTarget }) => setSql(currentTarget.value)} onKeyDown={onKeyDown} />
        <div class="row">
          <button class={write ? "primary danger" : "primary"} aria-disabled={isRunning} onClick={run}>
            <Icon name="play" />
            Run
          </button>
          <span class="extra" aria-hidden="true"><kbd>Ctrl</kbd> <kbd>Enter</kbd></span>
          <span class="spacer" />
          <select aria-label="Time limit" title="The thread's other objects wait while a statement runs." value={timeoutMs} onChange={({ currentTarget }) => setTimeoutMs(Number(currentTarget.value))}>
            {TIME_LIMITS_MS.map((ms) => (
              <option value={ms}>Stop after {duration(ms)}</option>
            ))}
          </select>
          <Switch label="Allow writes" look="danger" isOn={write} onChange={setWrite} />
        </div>
        {write && <p class="schema muted">A change is committed at once, and the object restarts to read it. Its history keeps the state before.</p>}
        {earlier.length > 0 && (
          <details class="schema">
            <summary>Earlier statements</summary>
            <ol class="earlier">
              {earlier.map((text) => (
                <li key={text}>
                  <button class="quiet mono" onClick={() => recall(text)}>{text}</button>
                </li>
              ))}
            </ol>
          </details>
        )}
      </section>
      {outcome && ("error" in outcome ? <Notice tone="danger">{outcome.error}</Notice> : <Result {...outcome} />)}
    </>
  );
}

function Result({ result, tookMs }: { result: Rows; tookMs: number }): VNode {
  const { columns, rows, truncated, rowsRead, rowsWritten, changed, instance } = result;
  const found = `${truncated ? "The first " : ""}${plural(rows.length, "row")}`;
  return (
    <section class="card">
      {columns.length > 0 ? <Cells label="Result" result={result} /> : <Empty icon="check" title={changed ? "Committed" : "Done, with nothing changed"}>{changed ? AFTER_A_WRITE[instance] : undefined}</Empty>}
      <Pager>
        <span role="status">
          {columns.length > 0 && `${found} · `}{plural(rowsRead, "row")} read · {rowsWritten} written · {duration(tookMs)}
        </span>
      </Pager>
    </section>
  );
}
