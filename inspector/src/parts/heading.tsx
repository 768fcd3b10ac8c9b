// The top of a view, which also names the browser's tab.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";

interface HeadingProps {
  title: string;
  /** The views above this one. Escape goes to the last. */
  crumbs?: readonly (readonly [name: string, address: string])[];
  badge?: ComponentChildren;
  about?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, crumbs, badge, about, children }: HeadingProps): VNode {
  useLayoutEffect(() => void (document.title = `${title} · Inspector`), [title]);
  return (
    <header class="heading">
      <div>
        {crumbs && (
          <nav class="crumbs" aria-label="Breadcrumb">
            {crumbs.map(([name, address], place) => (
              <a href={address} data-up={place === crumbs.length - 1 || undefined}>
                {name}
              </a>
            ))}
          </nav>
        )}
        <div class="row">
          <h1>{title}</h1>
          {badge}
        </div>
        {about && <div class="about">{about}</div>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="card facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
