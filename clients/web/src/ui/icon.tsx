import type { VNode } from "preact";

const PATHS = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10zm7 2-3.4-3.4",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7z",
  keyboard: "M1.5 4h13v8h-13zM4 6.7h.1m2.5 0h.1m2.6 0h.1m2.5 0h.1M5 9.5h6",
  leave: "M6 2.5H2.5v11H6M10.5 5l3 3-3 3M6 8h7.5",
  copy: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  upload: "M8 10.5v-8M4.5 5.5 8 2l3.5 3.5M2.5 13.5h11",
  chevron: "m6 4 4 4-4 4",
  check: "m3 8.5 3.5 3.5L13 4.5",
  close: "m4 4 8 8m0-8-8 8",
  repeat: "M13.5 8A5.5 5.5 0 1 1 11.5 3.8M12 1.5v3H9",
};

/** It only adorns: whatever holds it needs a name of its own. */
export function Icon({ name }: { name: keyof typeof PATHS }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
