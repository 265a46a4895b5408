import type { JSX } from "preact";
import { number } from "../model/format";

interface Props {
  label: string;
  isOn: boolean;
  onToggle: () => void;
  count?: number;
}

export function Toggle({ label, isOn, onToggle, count }: Props): JSX.Element {
  return (
    <button class="toggle" aria-pressed={isOn} onClick={onToggle}>
      {label}
      {count !== undefined && <small> {number(count)}</small>}
    </button>
  );
}
