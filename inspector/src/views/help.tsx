import type { VNode } from "preact";
import { isHelpOpen, SHORTCUTS } from "../keys.ts";
import { Dialog } from "../parts/dialog.tsx";
import { useShared } from "../shared.ts";

export function Help(): VNode | null {
  if (!useShared(isHelpOpen)) return null;
  return (
    <Dialog title="Keyboard shortcuts" onClose={() => (isHelpOpen.value = false)}>
      <dl class="shortcuts">
        {SHORTCUTS.map(([keys, action]) => (
          <>
            <dt>{keys.map((key) => (key === "…" ? key : <kbd>{key}</kbd>))}</dt>
            <dd>{action}</dd>
          </>
        ))}
      </dl>
      <footer>
        <button>Close</button>
      </footer>
    </Dialog>
  );
}
