// Compiles the kernels of tests/diff, and variants of them, before the tests run.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { inRoot, input, markup } from "./support";

export default function makeInputs(): void {
  mkdirSync(input(""), { recursive: true });
  const run = (program: string, ...parameters: string[]) =>
    execFileSync(program, parameters, { cwd: input(""), encoding: "utf8" });
  const ptx = run("nvcc", "-arch=sm_80", "-ptx", inRoot("tests/diff/Inputs/kernels.cu"), "-o", "-");
  const assemble = (name: string, text: string, arch = "sm_80") => {
    writeFileSync(input(`${name}.ptx`), text);
    run("ptxas", `-arch=${arch}`, `${name}.ptx`, "-o", `${name}.cubin`);
  };

  assemble("two", ptx);
  assemble("three", ptx.replace("0f40000000", "0f40400000"));
  assemble("hopper", ptx, "sm_90");
  assemble("blackwell", ptx, "sm_100");
  assemble("spare", ptx.replace(".address_size 64", "$&\n.visible .const .f32 spare[4];"));

  const placeholder = "x".repeat(markup.length);
  assemble("markup", ptx.replaceAll("affine", placeholder));
  const cubin = readFileSync(input("markup.cubin"), "latin1");
  writeFileSync(input("markup.cubin"), cubin.replaceAll(placeholder, markup), "latin1");

  const image = ["--image3=kind=elf,sm=80,file=two.cubin", "--compress-all"];
  run("fatbinary", "--create=zstd.fatbin", ...image);
  run("fatbinary", "--create=lz4.fatbin", ...image, "--compress-mode=speed");
}
