declare module "resass-engine" {
  /** The functions of web/engine/Api.cpp. */
  export interface Module {
    HEAPU8: Uint8Array<ArrayBuffer>;
    _resass_open(file: number, size: number): number;
    _resass_list(file: number, image: number): number;
    _resass_image(file: number, image: number): number;
    _resass_compare(...sides: number[]): number;
    _resass_report(): number;
    _resass_result_data(): number;
    _resass_result_size(): number;
  }

  /** The functions of web/engine/Host.h. */
  export interface Host {
    read(file: number, offset: number, into: Uint8Array): boolean;
    decompress(isZstd: boolean, stored: Uint8Array, into: Uint8Array): boolean;
  }

  export default function createModule(options: { host: Host }): Promise<Module>;
}

declare module "lz4js" {
  /** Returns where the output ends. */
  export function decompressBlock(
    source: Uint8Array,
    target: Uint8Array,
    sourceStart: number,
    sourceLength: number,
    targetStart: number,
  ): number;
}
