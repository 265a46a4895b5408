// What a kernel computes, without threads or shared memory. See docs/design/tile-dialect.md.
//
// A tile is a tensor whose encoding names its axes, as in tensor<128x64xf16, "row,feature">.
// `row` and `column` are parallel axes and `key` is the one that a loop walks: they can be retiled.
// A `feature` axis is always whole. The order of the axes matters only to loads and stores.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::resass::tile";
  let summary = "Recovered programs on tiles of tensors";
  let useDefaultTypePrinterParser = 1;
}

def Tile_View : TypeDef<Tile_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "a matrix in global memory whose rows hold `width` contiguous elements, or `?` for any number";
  let parameters = (ins "int64_t":$width, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` custom<Width>($width) `,` $elementType `>`";
  let extraClassDeclaration = [{
    bool hasWidth() const { return getWidth() != ::mlir::ShapedType::kDynamic; }
    bool isMatrix() const { return getWidth() != 1; }
    int64_t getElementBytes() const { return getElementType().getIntOrFloatBitWidth() / 8; }
  }];
}

def Tile_Window : TypeDef<Tile_Dialect, "Window"> {
  let mnemonic = "window";
  let summary = "the keys that each row sees";
}

def Tile_Lookup : TypeDef<Tile_Dialect, "Lookup"> {
  let mnemonic = "lookup";
  let summary = "where in memory each row of a view lies";
}

def Tile_Tile : Type<CPred<"::resass::tile::isTile($_self)">, "a tensor with named axes",
                     "::mlir::RankedTensorType">;

def Tile_Reduction : I32EnumAttr<"Reduction", "reduction",
    [I32EnumAttrCase<"Max", 0, "max">, I32EnumAttrCase<"Add", 1, "add">]> {
  let cppNamespace = "::resass::tile";
}

def Tile_Status : I32EnumAttr<"Status", "status of a fact",
    [I32EnumAttrCase<"Derived", 0, "derived">, I32EnumAttrCase<"Assumed", 1, "assumed">]> {
  let cppNamespace = "::resass::tile";
}

def Tile_Axis : ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<2>]>;
def Tile_GridAxis : ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<7>]>;

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_KernelOp : Tile_Op<"kernel", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "A program that runs once for each tile and each point of the grid's other axes";
  let description = [{
    The grid is the original's, unless the body has a `tile.grid`. Along `rowAxis`, each of its
    blocks stands for `blockRows` rows. The body depends on that axis only through row numbers, so
    `tileRows` can be changed. Likewise for columns, if the program has any.
  }];
  let arguments = (ins I32Attr:$paramBytes, Tile_GridAxis:$rowAxis, I32Attr:$blockRows,
                       I32Attr:$tileRows, OptionalAttr<Tile_GridAxis>:$columnAxis,
                       OptionalAttr<I32Attr>:$blockColumns, OptionalAttr<I32Attr>:$tileColumns);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `params` $paramBytes `row_axis` $rowAxis `block_rows` $blockRows `tile_rows` $tileRows
    (`column_axis` $columnAxis^ `block_columns` $blockColumns `tile_columns` $tileColumns)?
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_GridOp : Tile_Op<"grid", [HasParent<"KernelOp">]> {
  let summary = "The sizes of a grid whose blocks match the original's one to one";
  let description = [{
    An original may count its tiles along one axis, or in groups. Here each kind of position has an
    axis of its own. The sizes are known at launch.
  }];
  let arguments = (ins Variadic<I32>:$sizes);
  let assemblyFormat = "$sizes attr-dict";
  let hasVerifier = 1;
}

class Tile_LaunchOp<string mnemonic, string text, Attr kind = Tile_Axis>
    : Tile_Op<mnemonic, [Pure]> {
  let summary = text;
  let arguments = (ins kind:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Tile_BlockIdOp : Tile_LaunchOp<"block_id", "Position on one of the grid's other axes", Tile_GridAxis>;
def Tile_GridDimOp : Tile_LaunchOp<"grid_dim", "Size of the original's grid">;
def Tile_BlockDimOp : Tile_LaunchOp<"block_dim", "Size of the original's block, for guards">;

class Tile_FirstOp<string mnemonic, string text> : Tile_Op<mnemonic, [Pure]> {
  let summary = text;
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_FirstRowOp : Tile_FirstOp<"first_row", "Number of the tile's first row, a multiple of `tileRows`">;
def Tile_FirstColumnOp : Tile_FirstOp<"first_column", "Number of its first column, a multiple of `tileColumns`">;

def Tile_GuardOp : Tile_Op<"guard"> {
  let summary = "A condition on the launch that the runtime checks";
  let arguments = (ins StrAttr:$id, StrAttr:$text, I1:$condition);
  let assemblyFormat = "$id $condition `,` $text attr-dict";
  let hasVerifier = 1;
}

def Tile_FactOp : Tile_Op<"fact"> {
  let summary = "Something that recovery proved or relies on, for the receipt";
  let arguments = (ins Tile_Status:$status, StrAttr:$id, StrAttr:$text);
  let assemblyFormat = "$status $id `,` $text attr-dict";
}

def Tile_ScalarLoadOp : Tile_Op<"scalar_load", [Pure, AllTypesMatch<["otherwise", "result"]>]> {
  let summary = "A word of global memory that the kernel doesn't write; not read if disabled";
  let description = [{ With `below`, the kernel stops with an error unless the word is from 0 up to that. }];
  let arguments = (ins I64:$address, I1:$enabled, I32:$otherwise, DefaultValuedAttr<I32Attr, "0">:$below);
  let results = (outs I32:$result);
  let assemblyFormat = "$address `if` $enabled `else` $otherwise (`below` $below^)? attr-dict";
}

def Tile_LookupOp : Tile_Op<"lookup", [Pure, SingleBlock]> {
  let summary = "For each row of a view, its number in memory, and whether it is there at all";
  let description = [{
    The region takes the row's number in the view, and yields an i64 and an i1. It runs only for
    rows that the view has, so it may read a table of that length. From each multiple of `run` on, so
    many rows give the same. But a third result may name a row from which on those aren't there.
  }];
  let arguments = (ins DefaultValuedAttr<I32Attr, "1">:$run);
  let results = (outs Tile_Lookup:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`run` $run^)? attr-dict-with-keyword $region";
  let extraClassDeclaration = [{
    ::mlir::Value getLine() { return getBody()->back().getOperand(0); }
    ::mlir::Value getIsPresent() { return getBody()->back().getOperand(1); }
    ::mlir::Value getEnd() { return getBody()->back().getNumOperands() > 2 ? getBody()->back().getOperand(2) : nullptr; }
  }];
  let hasRegionVerifier = 1;
}

def Tile_ViewOp : Tile_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "The matrix that a work item reads or writes";
  let description = [{
    Row `i` begins at byte `base + (offset + i) * stride + sum(indices[k] * strides[k])`.
    Rows from `rows` on read as zero and are never written, and likewise the elements of a row from
    `columns` on. Along keys, a view also ends where the last key that any row of the tile sees does.
    `through` a lookup, its result takes the place of `i` in the address, and a row that isn't there
    reads as zero and is never written.

    With `pages`, the lookup gives the number of a page instead. Pages are `pageStride` bytes apart,
    and `i % pageRows` takes the place of `i`. Pages hold keys, of which none has a negative number, or the rows
    of attention, as where a page is a token and its rows are heads.

    For a view wider than one element, `base`, `stride` and `strides` are known at launch.
    So is `columns`, unless it comes to a multiple of 16 bytes.

    If it is `aligned`, the original faults unless each row begins at a multiple of 16 bytes.
  }];
  let arguments = (ins I64:$base, I32:$offset, I64:$stride, Variadic<I32>:$indices,
                       Variadic<I64>:$strides, Optional<I32>:$rows, Optional<I32>:$columns,
                       Optional<Tile_Lookup>:$lookup, Optional<I32>:$pageRows,
                       Optional<I64>:$pageStride, UnitAttr:$aligned);
  let results = (outs Tile_View:$result);
  let assemblyFormat = [{
    $base `offset` $offset `stride` $stride (`at` `[` $indices^ `]` `by` `[` $strides `]`)?
    (`rows` $rows^)? (`columns` $columns^)? (`through` $lookup^)?
    (`pages` $pageRows^ `apart` $pageStride)? (`aligned` $aligned^)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [Pure]> {
  let summary = "A tile of a view, from row `start` and element `column` on";
  let description = [{
    The tile's last axis runs along the view's rows. With `repeats`, so many neighbours along each
    axis share one element of the view, as packed numbers and the scales of groups do.
  }];
  let arguments = (ins Tile_View:$view, I32:$start, Optional<I32>:$column,
                       OptionalAttr<DenseI64ArrayAttr>:$repeats);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $view `[` $start (`,` $column^)? `]` (`repeats` $repeats^)?
    attr-dict `:` qualified(type($view)) `->` type($result)
  }];
  let extraClassDeclaration = [{
    int64_t getRepeat(unsigned dimension) { return getRepeats() ? (*getRepeats())[dimension] : 1; }
  }];
  let hasVerifier = 1;
}

def Tile_LineOp : Tile_Op<"line", [Pure]> {
  let summary = "A loaded matrix without its key axis, along which a whole step shares one element";
  let arguments = (ins Tile_Tile:$input);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "Writes a tile where a load would read it, or with `add` adds it atomically";
  let description = [{
    In a `tile.loop`, it leaves out the keys that a row doesn't see. With a `mask`, it stores only the
    elements at which that is positive.

    A `shuffle` reorders each block of the view's rows. It lists the rows of a block, and then how many
    rows and columns further an element lies for each bit of its row in the block, and of its column.
    Such a view's stride must be below 2^31.
  }];
  let arguments = (ins Tile_Tile:$value, Tile_View:$view, I32:$start, Optional<I32>:$column,
                       UnitAttr:$adds, Optional<Tile_Tile>:$mask,
                       OptionalAttr<DenseI64ArrayAttr>:$shuffle);
  let assemblyFormat = [{
    (`add` $adds^)? $value `,` $view `[` $start (`,` $column^)? `]` (`if` $mask^ `:` type($mask))?
    attr-dict `:` type($value) `,` qualified(type($view))
  }];
  let hasVerifier = 1;
}

def Tile_SplatOp : Tile_Op<"splat", [Pure,
    TypesMatchWith<"the value has the element type", "result", "value",
                   "::mlir::cast<::mlir::ShapedType>($_self).getElementType()">]> {
  let summary = "A tile with one value everywhere";
  let arguments = (ins AnyType:$value);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "`start` plus the position on the tile's last axis";
  let arguments = (ins I32:$start);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$start attr-dict `:` type($result)";
}

def Tile_ContractOp : Tile_Op<"contract", [Pure]> {
  let summary = "Matrix product over the axis that the result lacks, added to `init` in 32 bits";
  let description = [{
    A sum over rows takes those that see a key. It is one tile's share of the whole, so it may only be
    scaled and added to memory.
  }];
  let arguments = (ins Tile_Tile:$lhs, Tile_Tile:$rhs, Optional<Tile_Tile>:$init);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$lhs `,` $rhs (`+` $init^)? attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure, AllTypesMatch<["init", "result"]>]> {
  let summary = "Combines along the axis that `init` lacks, in any order, flushing subnormals";
  let arguments = (ins Tile_Reduction:$kind, Tile_Tile:$input, Tile_Tile:$init);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$kind $input `,` $init attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_MapOp : Tile_Op<"map", [Pure, SingleBlock]> {
  let summary = "Scalar code applied to each element; an input is broadcast along the axes that it lacks";
  let arguments = (ins Variadic<Tile_Tile>:$inputs);
  let results = (outs Tile_Tile:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $result) $region";
  let hasRegionVerifier = 1;
}

def Tile_DrawOp : Tile_Op<"draw", [Pure, SingleBlock]> {
  let summary = "For each row and key, some `bits` of the words that a generator makes from their numbers";
  let description = [{
    The region takes a row's and a key's number, and yields words of 32 bits. Several elements may
    share them: a bit of the row or the key that has a distance is zero for the region, and moves the
    element's field so many bits along the words. The first key is a multiple of two to the
    number of its distances.
  }];
  let arguments = (ins I32:$firstRow, I32:$firstKey, I32Attr:$bits, DenseI32ArrayAttr:$rowDistances,
                       DenseI32ArrayAttr:$keyDistances);
  let results = (outs Tile_Tile:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `[` $firstRow `,` $firstKey `]` `bits` $bits `rows` $rowDistances `keys` $keyDistances
    attr-dict `:` type($result) $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_WindowOp : Tile_Op<"window", [Pure, SingleBlock]> {
  let summary = "For each row below `rows`, the keys in [first, end) that it sees";
  let description = [{
    The region takes a row number and yields `first` and `end`, all i32. Its arithmetic doesn't
    wrap. A row with `end <= first` sees nothing.

    More such pairs may follow, the window's parts. Then the original may skip keys between those
    that neighbouring rows see, and their values may be anything. It does multiply the keys that lie
    between any two which one of its blocks has in the same part.
  }];
  let arguments = (ins I32:$rows);
  let results = (outs Tile_Window:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`rows` $rows attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Tile_MaskOp : Tile_Op<"mask", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Sets the elements outside the window to -inf, or to `zero`; the tile's keys begin at `start`";
  let arguments = (ins Tile_Tile:$input, Tile_Window:$window, I32:$start, UnitAttr:$zero);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "(`zero` $zero^)? $input `,` $window `[` $start `]` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_LoopOp : Tile_Op<"loop", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Visits each key in the windows of the tile's rows once, `step` keys at a time";
  let description = [{
    The region takes the first key of the step and the carried tiles. Recovery proved that the
    results depend on neither the order, the size nor the origin of the steps, apart from
    rounding, and that a fully masked step changes nothing. A loop without a `tile.mask` has one
    window for all rows, and keys that read as zero change nothing there. A `fixed` loop has no such
    proof for the size and origin of its steps.

    Two words say how the original stepped. It is `descending` if it met the last keys first, which
    decides what underflows. It is `aligned` if its steps read all keys from a multiple of 32 on.
  }];
  let arguments = (ins Tile_Window:$window, I32Attr:$step, Variadic<Tile_Tile>:$inits,
                       UnitAttr:$descending, UnitAttr:$aligned, UnitAttr:$fixed);
  let results = (outs Variadic<Tile_Tile>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $window `step` $step oilist(`descending` $descending | `aligned` $aligned | `fixed` $fixed)
    `init` `(` $inits `)` attr-dict `:` functional-type($inits, $results) $region
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
