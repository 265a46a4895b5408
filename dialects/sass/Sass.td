// The ops that hold instructions together. GenerateOps.cpp derives the instructions' own ops from
// the description in lifter/isa.

include "dialects/sass/SassBase.td"
include "mlir/IR/OpAsmInterface.td"

def Sass_FunctionOp : Sass_Op<"function", [IsolatedFromAbove]> {
  let summary = "One code section: a kernel or device function, with its subroutines";
  let description = [{
    The blocks stand in address order. The arguments of the entry block are the registers that are
    read before they are written, so in a kernel they are undefined. Subroutines, and the padding
    after the last exit, are blocks that can't be reached from the entry.

    `parameter_base` and `parameter_bytes` place the parameters in constant bank 0. On sm_90,
    `shared_bytes` includes the 1,024 bytes that the system reserves.
  }];
  let arguments = (ins StrAttr:$symbol,
                       StrAttr:$architecture,
                       I32Attr:$version,
                       UnitAttr:$kernel,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$registers,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$parameter_base,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$parameter_bytes,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$shared_bytes,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$stack_bytes,
                       OptionalAttr<DenseI32ArrayAttr>:$required_threads,
                       OptionalAttr<DenseI32ArrayAttr>:$max_threads,
                       OptionalAttr<I32Attr>:$section);
  let regions = (region MinSizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    isa::Arch getArch();
  }];
}

def Sass_FallthroughOp : Sass_Op<"fallthrough",
    [Terminator, HasParent<"FunctionOp">, DeclareOpInterfaceMethods<BranchOpInterface>]> {
  let summary = "Ends a block that runs on into the next one; no instruction";
  let arguments = (ins Variadic<Sass_Register>:$arguments);
  let successors = (successor AnySuccessor:$next);
  let hasCustomAssemblyFormat = 1;
}

def Sass_EndOp : Sass_Op<"end", [Terminator, HasParent<"FunctionOp">]> {
  let summary = "Ends padding, or code that control never leaves; no instruction";
  let assemblyFormat = "attr-dict";
}

def Sass_JumpOp
    : Sass_Terminator<"jump", "A CALL that stands for a branch: nothing returns to it">;

def Sass_ImageOp : Sass_Op<"image", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "What a cubin holds besides the lifted functions: its ELF header and tables";
  let arguments = (ins I32Attr:$version,
                       I8Attr:$os_abi, I8Attr:$abi_version, I16Attr:$type, I32Attr:$elf_version,
                       I32Attr:$flags, I64Attr:$entry,
                       I64Attr:$sections_offset, I16Attr:$names_section,
                       I64Attr:$segments_offset, I16Attr:$segment_size, I64Attr:$size);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "attr-dict-with-keyword $body";
  let hasVerifier = 1;
}

class Sass_ImagePart<string mnemonic> : Sass_Op<mnemonic, [HasParent<"ImageOp">]>;

def Sass_SectionOp : Sass_ImagePart<"section"> {
  let summary = "An ELF section, in table order";
  let description = [{
    `data` is its contents in hexadecimal. The section of a lifted function has none. `offset`,
    `size` and every code address in the data are those of the lifted cubin.
  }];
  let arguments = (ins StrAttr:$title, I32Attr:$name_offset, I32Attr:$type, I64Attr:$flags,
                       I64Attr:$address, I64Attr:$offset, I64Attr:$size, I32Attr:$link,
                       I32Attr:$info, I64Attr:$alignment, I64Attr:$entry_size,
                       OptionalAttr<StrAttr>:$data);
  let assemblyFormat = [{
    $title `name` $name_offset `type` $type `flags` $flags `address` $address `offset` $offset
    `size` $size `link` $link `info` $info `align` $alignment `entry` $entry_size
    (`data` $data^)? attr-dict
  }];
}

def Sass_SegmentOp : Sass_ImagePart<"segment"> {
  let summary = "An ELF program header";
  let arguments = (ins I32Attr:$type, I32Attr:$flags, I64Attr:$offset, I64Attr:$virtual_address,
                       I64Attr:$physical_address, I64Attr:$file_size, I64Attr:$memory_size,
                       I64Attr:$alignment);
  let assemblyFormat = [{
    `type` $type `flags` $flags `offset` $offset `virtual` $virtual_address
    `physical` $physical_address `file` $file_size `memory` $memory_size `align` $alignment
    attr-dict
  }];
}

def Sass_FillerOp : Sass_ImagePart<"filler"> {
  let summary = "Bytes that belong to no section and aren't zero";
  let arguments = (ins I64Attr:$offset, StrAttr:$data);
  let assemblyFormat = "`offset` $offset `data` $data attr-dict";
}
