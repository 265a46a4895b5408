// Compiles the kernels of tests/diff and kernels.ts, and variants of them, before the tests run.

import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { zstdCompressSync } from "node:zlib";
import { moduleOf, nested, scaling, tile } from "./kernels";
import { assemble, inRoot, input, markup, run } from "./support";

const kernels = inRoot("tests/diff/Inputs/kernels.cu");

function makeCubins() {
  const withLines = run("nvcc", "-arch=sm_80", "-ptx", "-lineinfo", kernels, "-o", "-");
  const ptx = withLines.replace(/^\s*\.(loc|file)\s.*$/gm, "").replace(/\.section[^]*$/, "");
  const three = ptx.replace("0f40000000", "0f40400000");
  assemble("two", ptx);
  assemble("three", three);
  assemble("five", ptx.replace("0f40000000", "0f40A00000"));
  assemble("hopper", ptx, "sm_90");
  assemble("blackwell", ptx, "sm_110");
  assemble("spare", ptx.replace(".address_size 64", "$&\n.visible .const .f32 spare[4];"));
  assemble("roomy", ptx.replace("sums[512]", "sums[1024]"));
  assemble("lines80", withLines, "sm_80", "-lineinfo");
  assemble("lines90", withLines, "sm_90", "-lineinfo");

  const placeholder = "x".repeat(markup.length);
  assemble("markup", ptx.replaceAll("affine", placeholder));
  const cubin = readFileSync(input("markup.cubin"), "latin1");
  writeFileSync(input("markup.cubin"), cubin.replaceAll(placeholder, markup), "latin1");

  assemble("nested", moduleOf(nested("nested", 100)));
  assemble(
    "tiles",
    moduleOf(...[tile(1, 2), tile(2, 1), tile(12, 2)].map((it) => scaling(it, 2, 2))),
  );
  const many = (changed: boolean) =>
    Array.from({ length: 40 }, (_, i) =>
      scaling(`k${i + 10}`, changed && i === 7 ? 40 : 1, changed && i === 30 ? 3 : 2),
    );
  assemble("old", moduleOf(...many(false), nested("gone", 3)));
  assemble(
    "new",
    moduleOf(...many(true).toReversed(), scaling("fresh", 24, 7)),
    "sm_80",
    "-maxrregcount=32",
  );
}

function makeFatbins() {
  const image = (kind: string, sm: number, file: string) =>
    `--image3=kind=${kind},sm=${sm},file=${file}`;
  const compressed = [image("elf", 80, "two.cubin"), "--compress-all"];
  run("fatbinary", "--create=zstd.fatbin", ...compressed);
  run("fatbinary", "--create=lz4.fatbin", ...compressed, "--compress-mode=speed");
  for (const name of ["two", "three"])
    run(
      "fatbinary",
      `--create=${name}.fatbin`,
      ...[image("elf", 80, `${name}.cubin`), image("elf", 90, "hopper.cubin")],
      image("ptx", 80, `${name}.ptx`),
    );
}

/** Each has two files with GPU code, among others without. */
function makePackages() {
  for (const name of ["two", "three"]) {
    mkdirSync(input(`${name}/pkg/lib`), { recursive: true });
    cpSync(input(`${name}.cubin`), input(`${name}/pkg/lib/libkernels.so`));
    cpSync(input("tiles.cubin"), input(`${name}/pkg/tiles.cubin`));
    cpSync("/bin/true", input(`${name}/pkg/lib/host`), { dereference: true });
    writeFileSync(input(`${name}/pkg/__init__.py`), "");
    writeFileSync(input(`${name}/pkg/config.json`), "{}");
    writeFileSync(input(`${name}/pkg/weights.bin`), Buffer.alloc(1 << 17));
  }
  const zip = (name: string, ...members: string[]) =>
    run("python", "-m", "zipfile", "-c", name, ...members);
  zip("two.whl", "two/pkg");
  run("tar", "-czf", "three.tar.gz", "-C", "three", "pkg");
  run("tar", "-cf", "three.tar", "-C", "three", "pkg");
  writeFileSync(input("pkg.tar.zst"), zstdCompressSync(readFileSync(input("three.tar"))));
  zip("three.conda", "pkg.tar.zst");
  zip("deep.zip", "three.conda");
}

export default function makeInputs(): void {
  rmSync(input(""), { recursive: true, force: true });
  mkdirSync(input(""), { recursive: true });
  makeCubins();
  makeFatbins();
  makePackages();
}
