// PTX for the tests' and benchmarks' own kernels.

export const moduleOf = (...kernels: string[]): string =>
  [".version 8.0", ".target sm_80", ".address_size 64", ...kernels].join("\n");

const kernel = (name: string, body: string) => `
.visible .entry ${name}(.param .u64 data, .param .u32 count) {
  .reg .pred %p; .reg .u32 %n, %i; .reg .u64 %x; .reg .f32 %f<64>;
  ld.param.u64 %x, [data]; cvta.to.global.u64 %x, %x; ld.param.u32 %n, [count];
  mov.u32 %i, %tid.x; mad.wide.u32 %x, %i, 4, %x;
  ${body}
  ret;
}`;

const times = (count: number, text: (i: number) => string) =>
  Array.from({ length: count }, (_, i) => text(i)).join("\n");

/** A loop that keeps `width` values in registers, and multiplies them by `factor`. */
export const scaling = (name: string, width: number, factor: number): string =>
  kernel(
    name,
    `${times(width, (i) => `ld.global.f32 %f${i}, [%x+${512 * i}];`)}
    again: .pragma "nounroll";
    ${times(width, (i) => `fma.rn.f32 %f${i}, %f${i}, ${factor.toFixed(1)}, %f${(i + 1) % width};`)}
    add.u32 %i, %i, 128; setp.lt.u32 %p, %i, %n; @%p bra again;
    ${times(width, (i) => `st.global.f32 [%x+${512 * i}], %f${i};`)}`,
  );

/** One loop around `inner` others. */
export const nested = (name: string, inner: number): string =>
  kernel(
    name,
    `outer: .pragma "nounroll";
    ${times(
      inner,
      (i) => `inner${i}: .pragma "nounroll";
      ld.volatile.global.u32 %i, [%x+${4 * i}]; st.volatile.global.u32 [%x+4096], %i;
      setp.gt.u32 %p, %i, %n; @%p bra inner${i};
      st.volatile.global.u32 [%x+8192], %i;`,
    )}
    sub.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra outer;`,
  );

/** Of `void tile<a, b>(float*, int)`. */
export const tile = (a: number, b: number): string => `_Z4tileILi${a}ELi${b}EEvPfi`;
