// The keyboard. A view takes part by marking its elements: `data-search`, `data-row`, `data-up` and `data-key`.
import { reloadAll } from "./loading.ts";
import { Shared } from "./shared.ts";
import { nextTheme } from "./theme.ts";

export const isHelpOpen = new Shared(false);

export const SHORTCUTS: readonly (readonly [keys: readonly string[], action: string])[] = [
  [["/"], "Search"],
  [["j", "k"], "Next and previous row, then also ↓ and ↑"],
  [["Enter"], "Open the row"],
  [["n", "p"], "Next and previous page"],
  [["Esc"], "Close, leave a field, or go up a level"],
  [["1", "…", "5"], "An object's tabs"],
  [["g", "o"], "Go to the overview"],
  [["g", "c"], "Go to classes"],
  [["g", "l"], "Go to live events"],
  [["g", "q"], "Go to queues"],
  [["g", "d"], "Go to dead letters"],
  [["g", "n"], "Go to nodes"],
  [["Ctrl", "Enter"], "Run the SQL (⌘ Enter on a Mac)"],
  [["Alt", "↑"], "Earlier SQL, and back with Alt ↓"],
  [["r"], "Reload the data"],
  [["t"], "Change the theme"],
  [["?"], "This help"],
];

const find = (selector: string): HTMLElement | null => document.querySelector(selector);

function moveInRows(step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const place = rows.findIndex((row) => (row.closest("tr, li") ?? row).contains(document.activeElement));
  (place < 0 ? rows[0] : rows[place + step])?.focus();
}

function inField({ key }: KeyboardEvent, field: HTMLElement): boolean {
  if (key === "Escape") find("main")?.focus({ preventScroll: true });
  else if (key === "ArrowDown" && field.matches("[data-search]")) moveInRows(1);
  else return false;
  return true;
}

let followsG = false;

function onPage({ key }: KeyboardEvent, target: HTMLElement): boolean {
  const chord = followsG ? `g ${key}` : key;
  followsG = chord === "g";
  const isInRows = target.closest("tr, li")?.querySelector("[data-row]") != null;
  if (chord === "j" || (chord === "ArrowDown" && isInRows)) moveInRows(1);
  else if (chord === "k" || (chord === "ArrowUp" && isInRows)) moveInRows(-1);
  else if (chord === "/") (find("main [data-search]") ?? find("[data-search]"))?.focus();
  else if (chord === "?") isHelpOpen.value = true;
  else if (chord === "t") nextTheme();
  else if (chord === "r") reloadAll();
  else {
    const marked = find(chord === "Escape" ? "[data-up]" : `[data-key="${CSS.escape(chord)}"]`);
    marked?.click();
    return marked !== null;
  }
  return true;
}

export function onKeyDown(event: KeyboardEvent): void {
  if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]")) return;
  const target = event.target as HTMLElement;
  const isField = target.matches("input:not([type=checkbox]), textarea, select");
  if (isField ? inField(event, target) : onPage(event, target)) event.preventDefault();
}
