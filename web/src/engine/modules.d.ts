declare module "resass-engine" {
  /** The functions of web/engine/Api.cpp. */
  export interface Module {
    HEAPU8: Uint8Array<ArrayBuffer>;
    _resass_open(file: number, size: number): number;
    _resass_list(file: number, image: number): number;
    _resass_image(file: number, image: number): number;
    _resass_close(file: number): void;
    _resass_choose(isB: number, ...functionAndLaunch: number[]): number;
    _resass_summary(): number;
    _resass_view(): number;
    _resass_job_file(job: number, isB: number, file: number): number;
    _resass_job_image(job: number, isB: number, ...functionAndIsNamed: number[]): number;
    _resass_job_step(job: number, isReport: number): number;
    _resass_job_end(job: number): void;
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
