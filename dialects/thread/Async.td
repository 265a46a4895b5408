// Hopper's asynchronous units: barriers in shared memory, bulk copies and warpgroup products.
// See docs/design/thread-dialect.md.
//
// A shared address is an i32 with the block's rank in its cluster from bit 24 on. An op marked
// "once" comes from the uniform datapath: it acts once for all the active lanes that enable it.

include "dialects/thread/ThreadBase.td"

// Their effects are unknown, so nothing moves across them.
class Thread_AsyncOp<string mnemonic, string text, dag operands, string format,
                     list<Trait> traits = []> : Thread_Op<mnemonic, traits> {
  let summary = text;
  let arguments = !con(operands, (ins I1:$enabled));
  let assemblyFormat = format # " `if` $enabled attr-dict";
}

//===--- An mbarrier is 64 bits. From bit 1 on it has 20 bits for minus the arrivals of a phase, 21
// for minus the bytes awaited, a lock, 20 for minus the arrivals awaited, and the phase's parity.

def MbarrierExchangeOp : Thread_AsyncOp<"mbarrier_exchange",
    "Once: sets a barrier's bits, and returns the old ones",
    (ins I32:$address, I64:$state), "$address `,` $state"> {
  let results = (outs I64:$result);
}

def MbarrierArriveOp : Thread_AsyncOp<"mbarrier_arrive",
    "Awaits `bytes` more and then arrives, with `drops` for good. Returns the old bits",
    (ins I32:$address, I32:$arrivals, I32:$bytes, UnitAttr:$drops),
    "(`drop` $drops^)? $address `arrivals` $arrivals `bytes` $bytes"> {
  let results = (outs I64:$result);
}

def MbarrierTestOp : Thread_AsyncOp<"mbarrier_test",
    "Whether the phase with this parity is over", (ins I32:$address, I1:$parity),
    "$address `parity` $parity"> {
  let results = (outs I1:$result);
}

def MbarrierAfterCopiesOp : Thread_AsyncOp<"mbarrier_after_copies",
    "When the thread's `copy_async`s so far have ended: an arrival, or else one byte",
    (ins I32:$address, UnitAttr:$arrives), "(`arrive` $arrives^)? $address">;

//===--- Copies. One to shared memory counts its bytes on a barrier. With `blocks`, it goes to each
// block of the cluster whose bit is set. One to global memory joins the open group of `stores`.

def Combination : Thread_Enum<"Combination",
  [["Replace", "replace"], ["Add", "add"], ["Min", "min"], ["Max", "max"]]>;

def TensorLoadOp : Thread_AsyncOp<"tensor_load",
    "Once: starts to copy a box of the tensor whose map is at the generic address `map`",
    (ins I64:$map, Variadic<I32>:$coordinates, I32:$target, I32:$barrier, Optional<I32>:$blocks),
    "$map `[` $coordinates `]` `to` $target `barrier` $barrier (`blocks` $blocks^)?",
    [AttrSizedOperandSegments]>;

def TensorStoreOp : Thread_AsyncOp<"tensor_store", "Once: starts to copy a box to a tensor",
    (ins Combination:$combination, I32:$source, I64:$map, Variadic<I32>:$coordinates),
    "$combination $source `to` $map `[` $coordinates `]`">;

def BulkLoadOp : Thread_AsyncOp<"bulk_load",
    "Once: starts to copy bytes from global memory (i64) or shared memory (i32)",
    (ins AnyTypeOf<[I32, I64]>:$source, I32:$bytes, I32:$target, I32:$barrier,
         Optional<I32>:$blocks),
    "$bytes `from` $source `:` type($source) `to` $target `barrier` $barrier (`blocks` $blocks^)?">;

def BulkStoreOp : Thread_AsyncOp<"bulk_store", "Once: starts to copy `element`s to global memory",
    (ins Combination:$combination, TypeAttr:$element, I32:$source, I32:$bytes, I64:$target),
    "$combination $element `,` $bytes `from` $source `to` $target">;

def RemoteStoreOp : Thread_AsyncOp<"remote_store", "Starts to store words in a block of the cluster",
    (ins Variadic<I32>:$values, I32:$target, I32:$barrier),
    "`[` $values `]` `to` $target `barrier` $barrier">;

//===--- Products

def GroupProductOp : Thread_Op<"group_product", [AttrSizedOperandSegments]> {
  let summary = "Starts a 64 x k by k x n product, of which each of four warps holds 16 rows";
  let description = [{
    `b` is a matrix descriptor, and `a` one too or four registers. Unless `accumulates`, the sums
    start from zero. The product joins the open group of `products`. Until that has been awaited
    it reads shared memory, and its results are good only as the `sums` of another product.
    With `metadata`, a is sparse.
  }];
  let arguments = (ins I32Attr:$n, I32Attr:$k, TypeAttr:$aType, TypeAttr:$bType, TypeAttr:$sumType,
                       Variadic<AnyTypeOf<[I32, I64]>>:$a, I64:$b, I1:$accumulates,
                       Variadic<I32>:$sums, Optional<I32>:$metadata,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$selector,
                       UnitAttr:$negatesA, UnitAttr:$negatesB,
                       UnitAttr:$transposesA, UnitAttr:$transposesB, UnitAttr:$saturates);
  let results = (outs Variadic<I32>:$results);
  let assemblyFormat = [{
    `n` $n `k` $k $aType `[` $a `]` `,` $bType $b `,` $sumType `[` $sums `]` `if` $accumulates
    (`sparse` $metadata^)? attr-dict `:` functional-type($a, $results)
  }];
}

//===--- Order

def Queue : Thread_Enum<"Queue", [["Stores", "stores"], ["Products", "products"]]>;

def CommitOp : Thread_AsyncOp<"commit", "Once: closes the queue's open group", (ins Queue:$queue),
                              "$queue">;

def AwaitOp : Thread_AsyncOp<"await", "Waits for all of the queue's closed groups but the `newest`",
                             (ins Queue:$queue, I32Attr:$newest), "$queue `but` $newest">;

def Signal : Thread_Enum<"Signal",
  [["FenceCopies", "fence_copies"], ["FenceProducts", "fence_products"],
   ["ForgetMaps", "forget_maps"], ["StartDependents", "start_dependents"],
   ["AwaitGrids", "await_grids"], ["ArriveCluster", "arrive_cluster"],
   ["AwaitCluster", "await_cluster"]]>;

def SignalOp : Thread_AsyncOp<"signal", "A fence, or a step in ordering clusters or grids",
                              (ins Signal:$signal), "$signal">;

def SetRegistersOp : Thread_AsyncOp<"set_registers",
    "Once: gives registers to the block's pool or takes some. Fails if the pool has too few",
    (ins I32:$count), "$count"> {
  let results = (outs I1:$result);
}
