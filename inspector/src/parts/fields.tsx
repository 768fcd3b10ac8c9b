// A search box and a switch.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Icon } from "./icon.tsx";

const TYPING_MS = 150;

export function SearchBox({ label, value, onSearch }: { label: string; value: string; onSearch: (text: string) => void }): VNode {
  const [typed, setTyped] = useState<string>();
  useLayoutEffect(() => setTyped((text) => (text === value ? undefined : text)), [value, typed]);
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => onSearch(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <div class="search">
      <Icon name="search" />
      <input
        type="text"
        role="searchbox"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        autocomplete="off"
        data-search
        value={typed ?? value}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

export function Switch({ label, isOn, look = "", onChange }: { label: string; isOn: boolean; look?: string; onChange: (isOn: boolean) => void }): VNode {
  return (
    <label class={`switch ${look}`}>
      <input type="checkbox" role="switch" checked={isOn} onChange={({ currentTarget }) => onChange(currentTarget.checked)} />
      {label}
    </label>
  );
}
