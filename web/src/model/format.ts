export const instructionBytes = 16;

/** An instruction's address, as `resass disasm` shows it. */
export const addressOf = (index: number): string =>
  (index * instructionBytes).toString(16).padStart(4, "0");

const grouped = new Intl.NumberFormat("en-US");
export const number = (value: number): string => grouped.format(value);

export const counted = (count: number, noun: string): string =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** Joins the class names that are there. */
export const classes = (...names: (string | false | undefined)[]): string =>
  names.filter(Boolean).join(" ");

export const mnemonicOf = (text: string): string => /^(?:@\S+ )?(\w*)/.exec(text)![1];
