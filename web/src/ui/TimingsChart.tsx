import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Timing, speedUps } from "../files/timings";

const [width, height, left, right, top, bottom] = [480, 230, 36, 18, 10, 34];
const colours = ["tensor", "memory", "special", "barrier", "arithmetic"];

const shortLength = (length: number) => (length % 1024 ? String(length) : `${length / 1024}k`);

export function TimingsChart({ timings }: { timings: Timing[] }): JSX.Element {
  const groups = useMemo(() => [...new Set(timings.map(({ group }) => group))], [timings]);
  const [group, setGroup] = useState(groups[0]);
  const series = useMemo(
    () => speedUps(timings.filter((timing) => timing.group === group)),
    [timings, group],
  );
  const points = series.flatMap((each) => each.points);
  const lengths = [...new Set(points.map(({ length }) => length))].sort((x, y) => x - y);
  const highest = points.reduce((most, { speedUp }) => Math.max(most, speedUp), 1);
  const step = highest <= 3.5 ? 0.5 : Math.ceil(highest / 7);
  const levels = Array.from({ length: Math.floor(highest / step) + 2 }, (_, i) => i * step);
  const x = (length: number) =>
    left + ((width - left - right) * (lengths.indexOf(length) + 0.25)) / (lengths.length - 0.5);
  const y = (speedUp: number) => top + (height - top - bottom) * (1 - speedUp / levels.at(-1)!);
  const colourOf = (index: number) => colours[index % colours.length];

  return (
    <figure class="timings">
      <select
        aria-label="Kernel and mode"
        onChange={(event) => setGroup(event.currentTarget.value)}
      >
        {groups.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
      <svg viewBox={`0 0 ${width} ${height}`} role="img" aria-label="Speed-up by length">
        {levels.map((level) => (
          <g key={level} class={level === 1 ? "level original" : "level"}>
            <path d={`M${left} ${y(level)}H${width - right}`} />
            <text x={left - 5} y={y(level) + 4} text-anchor="end">
              {level}×
            </text>
          </g>
        ))}
        {lengths.map((length) => (
          <text key={length} x={x(length)} y={height - bottom + 15} text-anchor="middle">
            {shortLength(length)}
          </text>
        ))}
        <text x={(left + width - right) / 2} y={height - 3} text-anchor="middle">
          sequence length
        </text>
        {series.map(({ contender, points }, index) => (
          <g key={contender} class={`series ${colourOf(index)}`}>
            <polyline points={points.map((it) => `${x(it.length)},${y(it.speedUp)}`).join(" ")} />
            {points.map(({ length, speedUp }) => (
              <circle key={length} cx={x(length)} cy={y(speedUp)} r={3}>
                <title>{`${contender}: ${speedUp.toFixed(2)}× at ${length}`}</title>
              </circle>
            ))}
          </g>
        ))}
      </svg>
      <p class="legend">
        {series.map(({ contender, overall }, index) => (
          <span key={contender} class={colourOf(index)}>
            {contender} {overall.toFixed(2)}×
          </span>
        ))}
      </p>
      <figcaption class="note">
        {series.length ? "Speed-up over the original, as geometric means. " : "Nothing was timed. "}
        These are the study's own measurements, and no hash ties them to this cubin.
      </figcaption>
    </figure>
  );
}
