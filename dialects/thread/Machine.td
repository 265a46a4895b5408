// The ops that involve more than one thread's registers: memory, warps and barriers.

include "dialects/thread/ThreadBase.td"
include "mlir/IR/SymbolInterfaces.td"

//===--- Memory. The guard is an operand, so that a predicated access doesn't split its block.

// Global and generic addresses are i64, and the others i32. Constant memory is the bank of the
// program's own variables. A parameter's address counts from the first parameter.
def Space : Thread_Enum<"Space",
  [["Global", "global"], ["Shared", "shared"], ["Local", "local"], ["Generic", "generic"],
   ["Constant", "constant"], ["Param", "param"]]>;

// The threads with whose accesses this one is coherent. `readonly` memory doesn't change while
// the kernel runs.
def Scope : Thread_Enum<"Scope",
  [["Weak", "weak"], ["ReadOnly", "readonly"], ["Block", "cta"], ["Device", "gpu"],
   ["System", "sys"]]>;

def Eviction : Thread_Enum<"Eviction",
  [["Normal", "evict_normal"], ["First", "evict_first"], ["Last", "evict_last"],
   ["Unchanged", "evict_unchanged"], ["NoAllocate", "no_allocate"]]>;

def Address : AnyTypeOf<[I32, I64]>;
def Stored : AnyTypeOf<[I8, I16, I32]>;
// How many bytes the L2 cache fetches along. Like `eviction`, it changes no result.
def Prefetch : DefaultValuedOptionalAttr<I32Attr, "0">;

def LoadOp : Thread_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Consecutive values, which are unspecified if it is disabled";
  let arguments = (ins Space:$space, Address:$address, I1:$enabled, Usually<Scope>:$scope,
                       Usually<Eviction>:$eviction, Prefetch:$prefetch);
  let results = (outs Variadic<Stored>:$values);
  let assemblyFormat = [{
    $space $address `if` $enabled (`scope` $scope^)? (`cache` $eviction^)? attr-dict
    `:` type($address) `->` type($values)
  }];
}

def StoreOp : Thread_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes consecutive values if enabled";
  let arguments = (ins Space:$space, Address:$address, I1:$enabled, Variadic<Stored>:$values,
                       Usually<Scope>:$scope, Usually<Eviction>:$eviction);
  let assemblyFormat = [{
    $space $address `if` $enabled `,` $values (`scope` $scope^)? (`cache` $eviction^)? attr-dict
    `:` type($address) `,` type($values)
  }];
}

// `inc` wraps to 0 after the operand, and `dec` to the operand below 0 or from above it.
def Update : Thread_Enum<"Update",
  [["Add", "add"], ["Min", "min"], ["Max", "max"], ["Inc", "inc"], ["Dec", "dec"], ["And", "and"],
   ["Or", "or"], ["Xor", "xor"], ["Exchange", "exch"], ["CompareExchange", "cas"]]>;

def AtomicOp : Thread_Op<"atomic", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "If enabled, updates consecutive `element`s and gives their old words, if any";
  let description = [{
    `element` is ui32, si32, ui64, si64, f16, bf16, f32 or f64. An f32 is flushed to zero. For `cas`,
    the words to compare with come first, and then those to store.
  }];
  let arguments = (ins Update:$update, TypeAttr:$element, Space:$space, Address:$address,
                       I1:$enabled, Variadic<I32>:$words, Scope:$scope);
  let results = (outs Variadic<I32>:$old);
  let assemblyFormat = [{
    $update $element $space $address `if` $enabled `,` $words `scope` $scope attr-dict
    `:` type($address) (`->` type($old)^)?
  }];
}

def CopyAsyncOp : Thread_Op<"copy_async", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "If enabled, starts a copy to shared memory: of zeros unless `valid`";
  let description = [{
    With `partial`, `source` modulo `bytes` counts the last bytes that are zeros, and is no part of
    the address. `bypass` leaves out the L1 cache.
  }];
  let arguments = (ins I32:$target, I64:$source, I1:$enabled, I1:$valid, I32Attr:$bytes,
                       UnitAttr:$partial, UnitAttr:$bypass, Prefetch:$prefetch);
  let assemblyFormat = "$bytes `to` $target `if` $enabled `from` $source `if` $valid attr-dict";
}

def Order : Thread_Enum<"Order",
  [["Sequential", "sc"], ["AcquireRelease", "acq_rel"], ["Acquire", "acquire"]]>;

def FenceOp : Thread_Op<"fence"> {
  let summary = "Orders this thread's accesses, as the threads of `scope` see them";
  let arguments = (ins Order:$order, Scope:$scope);
  let assemblyFormat = "$order $scope attr-dict";
}

def StackOp : Thread_Op<"stack", [Pure]> {
  let summary = "The local-memory address below which the thread's stack lies";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def ReserveStackOp : Thread_Op<"reserve_stack"> {
  let summary = "From here on, the thread's stack reaches down to this local-memory address";
  let arguments = (ins I32:$address);
  let assemblyFormat = "$address attr-dict";
}

def AddCarryOp : Thread_Op<"add_carry", [Pure, AllTypesMatch<["a", "b", "sum"]>]> {
  let summary = "a plus b plus a carry, and whether that carries in turn";
  let arguments = (ins AnyTypeOf<[I32, I64]>:$a, AnyTypeOf<[I32, I64]>:$b, I1:$carryIn);
  let results = (outs AnyTypeOf<[I32, I64]>:$sum, I1:$carry);
  let assemblyFormat = "$a `,` $b `,` $carryIn attr-dict `:` type($sum)";
}

def WindowOp : Thread_Op<"window", [Pure]> {
  let summary = "The generic address at which shared, local or constant memory or the parameters begin";
  let arguments = (ins Space:$space);
  let results = (outs I64:$result);
  let assemblyFormat = "$space attr-dict";
}

def InSpaceOp : Thread_Op<"in_space", [Pure]> {
  let summary = "Whether a generic address is a global, shared or local one";
  let arguments = (ins Space:$space, I64:$address);
  let results = (outs I1:$result);
  let assemblyFormat = "$space $address attr-dict";
}

def DataOp : Thread_Op<"data", [Symbol]> {
  let summary = "A variable of the module, in global memory or at `address` in constant memory";
  let description = [{
    Without `contents` it starts as zeros. At each of `pointerOffsets` it holds the address of the
    matching `pointers` entry, plus what `contents` has there.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Space:$space, I64Attr:$bytes, I64Attr:$alignment,
                       OptionalAttr<I32Attr>:$address, OptionalAttr<DenseI8ArrayAttr>:$contents,
                       OptionalAttr<DenseI64ArrayAttr>:$pointerOffsets,
                       OptionalAttr<FlatSymbolRefArrayAttr>:$pointers);
  let assemblyFormat = "$space $sym_name `bytes` $bytes `align` $alignment attr-dict";
}

def AddressOfOp : Thread_Op<"address_of", [Pure]> {
  let summary = "The generic address of a `thread.data`, which for a global one is its address";
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs I64:$result);
  let assemblyFormat = "$variable attr-dict";
}

//===--- Textures and surfaces. A handle is the low word of a texture or surface object. An array's
//===--- layer is the first of the coordinates, as in PTX.

def Geometry : Thread_Enum<"Geometry",
  [["Line", "line"], ["Plane", "plane"], ["Volume", "volume"], ["Cube", "cube"],
   ["Lines", "lines"], ["Planes", "planes"], ["Cubes", "cubes"]]>;

def Lookup : Thread_Enum<"Lookup",
  [["Sample", "sample"], ["Fetch", "fetch"], ["Gradient", "gradient"], ["GatherR", "gather_r"],
   ["GatherG", "gather_g"], ["GatherB", "gather_b"], ["GatherA", "gather_a"]]>;

def TextureOp : Thread_Op<"texture", [MemoryEffects<[MemRead]>, AttrSizedOperandSegments]> {
  let summary = "The four components of a texel, or for a gather one component of four texels";
  let description = [{
    The coordinates of a `fetch` are integers, and the others are f32. `detail` is the level of a
    mipmap, or nothing for the first. For `gradient` it holds the derivatives by x and then by y.
  }];
  let arguments = (ins Lookup:$lookup, Geometry:$geometry, I32:$handle, Variadic<I32>:$coordinates,
                       Variadic<I32>:$detail);
  let results = (outs I32:$r, I32:$g, I32:$b, I32:$a);
  let assemblyFormat = "$lookup $geometry $handle `[` $coordinates `]` (`detail` $detail^)? attr-dict";
}

// What an access outside the surface does.
def Border : Thread_Enum<"Border", [["Clamp", "clamp"], ["Zero", "zero"], ["Trap", "trap"]]>;

def SurfaceOp : Thread_Op<"surface", [MemoryEffects<[MemRead, MemWrite]>,
                                      AttrSizedOperandSegments]> {
  let summary = "Stores `values` in a surface, or without them loads. The coordinate x counts bytes";
  let arguments = (ins Geometry:$geometry, Border:$border, I32:$handle, Variadic<I32>:$coordinates,
                       Variadic<Stored>:$values, Scope:$scope);
  let results = (outs Variadic<Stored>:$loaded);
  let assemblyFormat = [{
    $geometry $border $handle `[` $coordinates `]` `scope` $scope
    (`store` $values^ `:` type($values))? attr-dict (`->` type($loaded)^)?
  }];
}

//===--- Operations of a warp's active lanes, on registers as the hardware lays them out.

class Thread_WarpOp<string mnemonic> : Thread_Op<mnemonic, [MemoryEffects<[MemRead]>]>;

def LoadMatrixOp : Thread_WarpOp<"load_matrix"> {
  let summary = "One 8x8 matrix of 16-bit elements from shared memory for each result";
  let arguments = (ins I32:$address, UnitAttr:$transpose, Optional<I1>:$enabled);
  let results = (outs Variadic<I32>:$values);
  let assemblyFormat =
    "(`transpose` $transpose^)? $address (`if` $enabled^)? attr-dict `:` type($values)";
}

def StoreMatrixOp : Thread_Op<"store_matrix", [MemoryEffects<[MemWrite]>]> {
  let summary = "One 8x8 matrix of 16-bit elements to shared memory for each value";
  let arguments = (ins I32:$address, I1:$enabled, Variadic<I32>:$values, UnitAttr:$transpose);
  let assemblyFormat = "(`transpose` $transpose^)? $address `if` $enabled `,` $values attr-dict";
}

def TransposeOp : Thread_WarpOp<"transpose"> {
  let summary = "Transposes an 8x8 matrix of 16-bit elements";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def MmaOp : Thread_Op<"mma", [MemoryEffects<[MemRead]>, AttrSizedOperandSegments]> {
  let summary = "An m x k by k x n product added to c, with the fragments of PTX's `mma.sync`";
  let description = [{
    `element` and `elementB` are f16, bf16, tf32, f64, f8E4M3FN, f8E5M2, or signed or unsigned
    integers of 8 or 4 bits. `accumulator` is f16, f32, f64 or si32. With `metadata`, a is sparse.
  }];
  let arguments = (ins Variadic<I32>:$a, Variadic<I32>:$b, Variadic<I32>:$c,
                       Optional<I32>:$metadata, I32Attr:$m, I32Attr:$n, I32Attr:$k,
                       TypeAttr:$element, TypeAttr:$elementB, TypeAttr:$accumulator,
                       UnitAttr:$saturate, DefaultValuedOptionalAttr<I32Attr, "0">:$selector);
  let results = (outs Variadic<I32>:$d);
  let assemblyFormat = [{
    $m `by` $n `by` $k $element `[` $a `]` $elementB `[` $b `]` $accumulator `[` $c `]`
    (`sparse` $metadata^)? attr-dict `:` type($d)
  }];
}

// `up` reads a lower lane. Bits 0 to 4 of `limits` hold the last lane that may be read, or for
// `up` the first, and bits 8 to 12 the lane bits that tell segments apart.
def ShuffleMode : Thread_Enum<"ShuffleMode",
  [["Index", "idx"], ["Up", "up"], ["Down", "down"], ["Butterfly", "bfly"]]>;

def ShuffleOp : Thread_WarpOp<"shuffle"> {
  let summary = "The value that lane `lane` of the warp holds";
  let description = [{
    `origin` says how `lane` came about: it holds the amount and the limits of a shuffle in `mode`.
    It only spares a back end from finding that out.
  }];
  let arguments = (ins I32:$value, I32:$lane, Variadic<I32>:$origin, Usually<ShuffleMode>:$mode);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `from` $lane (`mode` $mode^)? (`origin` $origin^)? attr-dict";
}

def BallotOp : Thread_WarpOp<"ballot"> {
  let summary = "One bit for each active lane in which `condition` holds";
  let arguments = (ins I1:$condition);
  let results = (outs I32:$result);
  let assemblyFormat = "$condition attr-dict";
}

def MatchOp : Thread_WarpOp<"match"> {
  let summary = "One bit for each active lane that holds the same value";
  let arguments = (ins AnyTypeOf<[I32, I64]>:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def ReduceOp : Thread_WarpOp<"reduce"> {
  let summary = "Combines the values of the active lanes by add, min, max, and, or or xor";
  let arguments = (ins Update:$update, I32:$value, UnitAttr:$isSigned);
  let results = (outs I32:$result);
  let assemblyFormat = "(`signed` $isSigned^)? $update $value attr-dict";
}

def UniformOp : Thread_WarpOp<"uniform"> {
  let summary = "A value that must be the same in all active lanes";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

//===--- Convergence. A warp has 17 sets of lanes: the hardware's 16, and one for guarded calls.
//===--- Lanes that have exited count as having arrived.

class Thread_SetOp<string mnemonic, string text> : Thread_Op<mnemonic> {
  let summary = text;
  let arguments = (ins I32Attr:$set, I1:$enabled);
  let assemblyFormat = "$set `if` $enabled attr-dict";
}

def SplitOp : Thread_SetOp<"split", "The active lanes become the set">;
def JoinOp : Thread_SetOp<"join", "Waits for the lanes of the set, which then go on together">;
def LeaveOp : Thread_SetOp<"leave", "Takes this lane out of the set">;

def SaveSetOp : Thread_Op<"save_set"> {
  let summary = "The set as a mask. With `clear`, the set is then empty";
  let arguments = (ins I32Attr:$set, UnitAttr:$clear);
  let results = (outs I32:$result);
  let assemblyFormat = "(`clear` $clear^)? $set attr-dict";
}

def RestoreSetOp : Thread_Op<"restore_set"> {
  let summary = "Makes a mask the set";
  let arguments = (ins I32Attr:$set, I32:$mask);
  let assemblyFormat = "$set `to` $mask attr-dict";
}

def SyncWarpOp : Thread_Op<"sync_warp"> {
  let summary = "Waits for the lanes of `mask`, and orders memory accesses among those that go on";
  let description = "Without a mask it waits for no other lane.";
  let arguments = (ins Optional<I32>:$mask);
  let assemblyFormat = "(`of` $mask^)? attr-dict";
}

def DivergedOp : Thread_WarpOp<"diverged"> {
  let summary = "Whether some lane of `mask` that hasn't exited is inactive or lacks `condition`";
  let arguments = (ins I32:$mask, I1:$condition);
  let results = (outs I1:$result);
  let assemblyFormat = "$mask `if` $condition attr-dict";
}

//===--- The block. `nvvm.barrier0` stands for all threads waiting at barrier 0.

def BarrierOp : Thread_Op<"barrier"> {
  let summary = "Waits until `threads` have arrived at barrier `id`, or all for 0";
  let arguments = (ins I32:$id, I32:$threads, I1:$enabled, UnitAttr:$arriveOnly);
  let assemblyFormat = "(`arrive` $arriveOnly^)? $id `for` $threads `if` $enabled attr-dict";
}

def BarrierCountOp : Thread_Op<"barrier_count"> {
  let summary = "Waits at a barrier, and counts the threads in which `condition` holds";
  let arguments = (ins I32:$id, I32:$threads, I1:$condition);
  let results = (outs I32:$result);
  let assemblyFormat = "$id `for` $threads `,` $condition attr-dict";
}

def SpecialOp : Thread_Op<"special", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The special register that PTX calls `name`, such as clock64 or lanemask_lt";
  let arguments = (ins StrAttr:$name);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$name attr-dict `:` type($result)";
}

def SleepOp : Thread_Op<"sleep"> {
  let summary = "Lets other threads run for about this long";
  let arguments = (ins I32:$nanoseconds);
  let assemblyFormat = "$nanoseconds attr-dict";
}

def ExitOp : Thread_Op<"exit"> {
  let summary = "Ends the thread from inside a device function";
  let assemblyFormat = "attr-dict";
}

def TrapOp : Thread_Op<"trap"> {
  let summary = "If enabled, ends the kernel with an error";
  let arguments = (ins I1:$enabled);
  let assemblyFormat = "`if` $enabled attr-dict";
}
