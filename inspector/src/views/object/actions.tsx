// What an operator can do to an object.
import type { VNode } from "preact";
import { bytes } from "../../format.ts";
import { Action } from "../../parts/action.tsx";
import { nameOf, whyAwake } from "../../parts/labels.tsx";
import { call, request } from "../../server.ts";
import type { Shown, Target } from "../../wire.ts";
import { offerUndo } from "./history.tsx";

/** Long enough for the browser to have taken the file. */
const DOWNLOAD_KEPT_MS = 60_000;

async function download(target: Target): Promise<string> {
  const file = await (await request("download", target)).blob();
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: `${target.id}${target.facet ? `.${target.facet}` : ""}.sqlite` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
  return `Downloaded ${bytes(file.size)}.`;
}

async function remove(target: Target): Promise<string> {
  offerUndo(target, "Deleted.", (await call("delete", target)).undo);
  return "Deleted.";
}

export function Actions({ target, object, facet, isPaused }: { target: Target; object: Shown; facet?: number; isPaused: boolean }): VNode {
  const name = nameOf(object);
  const isBusy = object.awake?.some(({ reason }) => reason !== "idle") ?? false;
  const evicting = { title: `Evict ${name}?`, text: `It is busy: ${whyAwake(object)}. Calls under way fail, and its connections close.`, verb: "Evict", destroys: true };
  const pausing = { title: `Pause ${name}?`, text: "Calls to it fail and its alarm waits, until you resume it. Its data stays.", verb: "Pause" };
  const deleting = { title: `Delete ${name}?`, text: "Its tables, values, alarm and facets are deleted, and its WebSockets close.", verb: "Delete", destroys: true };
  return (
    <>
      <Action icon="alarm" obstacle={object.alarm === null ? "It has no alarm." : undefined} run={() => call("alarm", target).then(() => "The alarm is due now.")}>
        Run alarm
      </Action>
      <Action
        icon="dark"
        obstacle={object.awake ? undefined : "It is asleep."}
        question={isBusy ? evicting : undefined}
        run={() => call("evict", { ...target, force: isBusy }).then(() => "Evicted.")}
      >
        Evict
      </Action>
      <Action
        icon={isPaused ? "play" : "pause"}
        question={isPaused ? undefined : pausing}
        run={() => call(isPaused ? "resume" : "pause", target).then(() => (isPaused ? "Resumed." : "Paused."))}
      >
        {isPaused ? "Resume" : "Pause"}
      </Action>
      <Action icon="download" label="Download the SQLite file" run={() => download({ ...target, facet })}>
        Download
      </Action>
      <Action icon="trash" look="danger" question={deleting} run={() => remove(target)}>
        Delete
      </Action>
    </>
  );
}
