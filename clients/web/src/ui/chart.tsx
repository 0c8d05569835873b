// Crashes over time: the large chart, by version or product, and the small one in a list's row.
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useObserved } from "../api/observable";
import { DAY, count, counted, isoTime, joined, secondsOf, shortCount } from "../model/format";
import { type Layer, layersOf, sum } from "../model/series";
import type { Timeline } from "../model/types";
import { hrefWith, navigate } from "./router";
import { theme } from "./theme";

/** If it has lines for products, those are drawn in place of its versions. */
export type Series = Timeline & { products?: [name: string, counts: number[]][] };

const HEIGHT = 180;
const MIN_DRAG = 6;
const WHOLE_STEPS = [...Array(10).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

const days = new Intl.DateTimeFormat("en-US", { timeZone: "UTC", month: "short", day: "numeric" });
const dayOf = (seconds: number): string => days.format(1000 * seconds);
const clockOf = (seconds: number): string => isoTime(seconds).slice(11, 16);

function tickLabel(seconds: number, increment: number): string {
  if (increment >= 28 * DAY) return isoTime(seconds).slice(0, 7);
  return seconds % DAY === 0 ? dayOf(seconds) : clockOf(seconds);
}

function stepLabel(start: number, step: number): string {
  if (step < DAY) return `${dayOf(start)}, ${clockOf(start)}–${clockOf(start + step)} UTC`;
  return step === DAY ? dayOf(start) : `${dayOf(start)} – ${dayOf(start + step - DAY)}`;
}

/** The newest version always has the first colour. */
function colourOf(layers: Layer[], layer: Layer): string {
  return `var(--series-${layer.name === null ? 0 : layers.length - layers.indexOf(layer)})`;
}

function plot(
  host: HTMLElement,
  timeline: Timeline,
  layers: Layer[],
  onHover: (index: number | null) => void,
): uPlot {
  const style = getComputedStyle(host);
  const paint = (colour: string): string => style.getPropertyValue(colour.slice("var(".length, -1));
  const { counts, step } = timeline;
  const start = secondsOf(timeline.start);
  const axis = { stroke: paint("var(--text-faint)"), font: `11px ${style.fontFamily}` };

  // uPlot does not stack, so each layer is as high as all up to it, and the highest is drawn first.
  const heights = layers.map((_, top) =>
    counts.map((_, i) => sum(layers.slice(0, top + 1).map((layer) => layer.counts[i] ?? 0))),
  );
  const bars = layers.map((layer) => ({
    fill: paint(colourOf(layers, layer)),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars?.({ size: [0.8, 48] }),
  }));
  const narrow = (chart: uPlot): void => {
    const { left, width } = chart.select;
    if (width < MIN_DRAG) return;
    const edge = (at: number, end: 0 | 1): string =>
      isoTime(start + (chart.posToIdx(at) + end) * step - end).slice(0, step < DAY ? 16 : 10);
    navigate(hrefWith({ period: `${edge(left, 0)}..${edge(left + width, 1)}` }));
  };

  return new uPlot(
    {
      width: host.clientWidth,
      height: HEIGHT,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: MIN_DRAG } },
      scales: {
        x: { range: [start, start + step * counts.length] },
        y: { range: [0, Math.max(...counts, 2) * 1.08] },
      },
      axes: [
        {
          ...axis,
          size: 26,
          space: 76,
          grid: { show: false },
          ticks: { size: 4, width: 1, stroke: paint("var(--line-strong)") },
          values: (_, ticks, _axis, _space, increment) =>
            ticks.map((tick) => tickLabel(tick, increment)),
        },
        {
          ...axis,
          size: 44,
          incrs: WHOLE_STEPS,
          ticks: { show: false },
          grid: { width: 1, stroke: paint("var(--line)") },
          values: (_, ticks) => ticks.map(shortCount),
        },
      ],
      series: [{}, ...bars.reverse()],
      hooks: { setCursor: [({ cursor }) => onHover(cursor.idx ?? null)], setSelect: [narrow] },
    },
    [counts.map((_, i) => start + (i + 0.5) * step), ...heights.reverse()],
    host,
  );
}

/** The legend doubles as the tooltip. A click on it, or a drag across the bars, narrows the page. */
export function Chart({ timeline }: { timeline: Series }): VNode {
  const by = timeline.products ? "product" : "version";
  const host = useRef<HTMLDivElement>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  const layers = useMemo(
    () =>
      layersOf(
        timeline.counts,
        timeline.products ?? timeline.versions.map((line) => [line.version, line.counts]),
      ),
    [timeline],
  );
  const shade = useObserved(theme);
  useEffect(() => {
    const element = host.current;
    if (!element) return;
    const chart = plot(element, timeline, layers, setHovered);
    const resizing = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      chart.destroy();
    };
  }, [timeline, layers, shade]);

  const { counts, step } = timeline;
  const labelAt = (index: number): string =>
    stepLabel(secondsOf(timeline.start) + index * step, step);
  const peak = Math.max(...counts);
  const summary = joined(
    ", ",
    counted(sum(counts), "crash"),
    peak > 0 && `at most ${count(peak)} on ${labelAt(counts.indexOf(peak))}`,
  );
  return (
    <div class="chart">
      <div ref={host} class="plot" role="img" aria-label={summary} />
      <ul class="legend" aria-label={`By ${by}`}>
        {[...layers].reverse().map((layer) => (
          <li key={layer.name}>
            <span class="swatch" style={{ background: colourOf(layers, layer) }} />
            {layer.name === null ? (
              <span>{layers.length > 1 ? "others" : `no ${by}`}</span>
            ) : (
              <a href={hrefWith({ [by]: layer.name })}>{layer.name}</a>
            )}
            <b>{count(hovered === null ? layer.total : (layer.counts[hovered] ?? 0))}</b>
          </li>
        ))}
        <li class="when">{hovered === null ? "Times are UTC" : labelAt(hovered)}</li>
      </ul>
    </div>
  );
}

const SPARK_BARS = 32;
const SPARK_HEIGHT = 24;

export function Sparkline({ counts }: { counts: number[] }): VNode {
  // From the end, so that the bar which holds fewer steps is the oldest.
  const width = Math.ceil(counts.length / SPARK_BARS);
  const bars = Array.from({ length: Math.ceil(counts.length / width) }, (_, i) => {
    const end = counts.length - i * width;
    return sum(counts.slice(Math.max(end - width, 0), end));
  }).reverse();
  const peak = Math.max(...bars);
  const path = bars.map((n, i) =>
    n ? `M${i + 0.5} ${SPARK_HEIGHT}v-${Math.max(2, (SPARK_HEIGHT * n) / peak).toFixed(1)}` : "",
  );
  return (
    <svg
      class="sparkline"
      viewBox={`0 0 ${bars.length} ${SPARK_HEIGHT}`}
      preserveAspectRatio="none"
      aria-hidden="true"
    >
      <path d={path.join("")} />
    </svg>
  );
}
