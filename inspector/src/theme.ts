// Light or dark: the system's choice, until the user makes one.
import { Shared } from "./shared.ts";

const KEY = "theme";
const THEMES = ["system", "light", "dark"] as const;
export type Theme = (typeof THEMES)[number];

export const theme = new Shared<Theme>(THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system");
document.documentElement.dataset.theme = theme.value;

export function nextTheme(): void {
  theme.value = THEMES[(THEMES.indexOf(theme.value) + 1) % THEMES.length];
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem(KEY, theme.value);
}
