import type { JSX } from "preact";
import type { Side } from "../engine/types";

export const Badge = ({ side }: { side: Side }): JSX.Element => (
  <b class={`badge ${side}`}>{side.toUpperCase()}</b>
);
