// What one GPU thread can do that the upstream dialects can't say. See docs/thread-dialect.md.

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Thread_Dialect : Dialect {
  let name = "thread";
  let cppNamespace = "::resass::thread";
  let summary = "Scalar GPU operations that upstream dialects lack";
}

class Thread_Enum<string name, list<list<string>> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
                                       I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::resass::thread";
}

def Rounding : Thread_Enum<"Rounding",
  [["Nearest", "rn"], ["Down", "rm"], ["Up", "rp"], ["Zero", "rz"]]>;

def Function : Thread_Enum<"Function",
  [["Ex2", "ex2"], ["Lg2", "lg2"], ["Rcp", "rcp"], ["Rsqrt", "rsqrt"], ["Sqrt", "sqrt"],
   ["Tanh", "tanh"]]>;

// Bit 0 is "less", bit 1 "equal", bit 2 "greater" and bit 3 "unordered".
def Comparison : Thread_Enum<"Comparison",
  [["Never", "never"], ["Lt", "lt"], ["Eq", "eq"], ["Le", "le"], ["Gt", "gt"], ["Ne", "ne"],
   ["Ge", "ge"], ["Num", "num"], ["Nan", "nan"], ["Ltu", "ltu"], ["Equ", "equ"], ["Leu", "leu"],
   ["Gtu", "gtu"], ["Neu", "neu"], ["Geu", "geu"], ["Always", "always"]]>;

class Thread_Op<string mnemonic, list<Trait> traits = []> : Op<Thread_Dialect, mnemonic, traits>;

// With `ftz`, subnormal operands and results become zeros of the same sign.
class Thread_FloatOp<string mnemonic, string text, dag operands, string format>
    : Thread_Op<mnemonic, [Pure]> {
  let summary = text;
  let arguments = !con(operands, (ins UnitAttr:$ftz));
  let results = (outs F32:$result);
  let assemblyFormat = "(`ftz` $ftz^)? " # format # " attr-dict";
}

class Thread_BinaryOp<string mnemonic, string text>
    : Thread_FloatOp<mnemonic, text, (ins F32:$lhs, F32:$rhs), "$lhs `,` $rhs">;

def AddOp : Thread_BinaryOp<"add", "Sum, rounded to nearest and never fused">;
def MulOp : Thread_BinaryOp<"mul", "Product, rounded to nearest and never fused">;
def MinOp : Thread_BinaryOp<"min", "Minimum; a NaN loses to a number">;
def MaxOp : Thread_BinaryOp<"max", "Maximum; a NaN loses to a number">;
def FmaOp : Thread_FloatOp<"fma", "a * b + c, rounded once to nearest",
                           (ins F32:$a, F32:$b, F32:$c), "$a `,` $b `,` $c">;

def ApproxOp : Thread_Op<"approx", [Pure]> {
  let summary = "The special-function unit's approximation, which flushes subnormals";
  let arguments = (ins Function:$function, F32:$operand);
  let results = (outs F32:$result);
  let assemblyFormat = "$function $operand attr-dict";
}

def CompareOp : Thread_Op<"compare", [Pure]> {
  let summary = "Floating-point comparison";
  let arguments = (ins Comparison:$comparison, F32:$lhs, F32:$rhs, UnitAttr:$ftz);
  let results = (outs I1:$result);
  let assemblyFormat = "(`ftz` $ftz^)? $comparison $lhs `,` $rhs attr-dict";
}

def IntToFloatOp : Thread_Op<"int_to_float", [Pure]> {
  let summary = "Conversion with a rounding mode";
  let arguments = (ins Rounding:$rounding, I32:$operand, UnitAttr:$isSigned);
  let results = (outs F32:$result);
  let assemblyFormat = "(`signed` $isSigned^)? $rounding $operand attr-dict";
}

def FloatToIntOp : Thread_Op<"float_to_int", [Pure]> {
  let summary = "Saturating conversion with a rounding mode; NaN gives 0";
  let arguments = (ins Rounding:$rounding, F32:$operand, UnitAttr:$isSigned, UnitAttr:$ftz);
  let results = (outs I32:$result);
  let assemblyFormat = "(`ftz` $ftz^)? (`signed` $isSigned^)? $rounding $operand attr-dict";
}

def ParamOp : Thread_Op<"param", [Pure]> {
  let summary = "Bytes of the original kernel's parameters, at an offset aligned to their size";
  let arguments = (ins I32Attr:$offset);
  let results = (outs AnyTypeOf<[I32, I64]>:$result);
  let assemblyFormat = "$offset attr-dict `:` type($result)";
}

def UndefinedOp : Thread_Op<"undefined", [Pure]> {
  let summary = "What a register holds before its first write";
  let results = (outs AnyType:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def StackOp : Thread_Op<"stack", [Pure]> {
  let summary = "The local-memory address at which the thread's stack begins";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def PackOp : Thread_Op<"pack", [Pure, SameTypeOperands]> {
  let summary = "Two integers as the halves of one twice as wide";
  let arguments = (ins AnySignlessInteger:$low, AnySignlessInteger:$high);
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = "$low `,` $high attr-dict `:` type($low) `->` type($result)";
}

//===--- Memory. The guard is an operand, so that a predicated access doesn't split its block.

def Space : Thread_Enum<"Space", [["Global", "global"], ["Shared", "shared"], ["Local", "local"]]>;

def Address : AnyTypeOf<[I32, I64]>;

def LoadOp : Thread_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Consecutive values, or zeros if disabled";
  let arguments = (ins Space:$space, Address:$address, I1:$enabled);
  let results = (outs Variadic<AnyTypeOf<[I8, I16, I32]>>:$values);
  let assemblyFormat =
    "$space $address `if` $enabled attr-dict `:` type($address) `->` type($values)";
}

def StoreOp : Thread_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Writes consecutive values if enabled";
  let arguments = (ins Space:$space, Address:$address, I1:$enabled,
                       Variadic<AnyTypeOf<[I8, I16, I32]>>:$values);
  let assemblyFormat =
    "$space $address `if` $enabled `,` $values attr-dict `:` type($address) `,` type($values)";
}

def CopyAsyncOp : Thread_Op<"copy_async", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "If enabled, starts a copy to shared memory: of zeros unless `valid`";
  let arguments = (ins I32:$target, I64:$source, I1:$enabled, I1:$valid, I32Attr:$bytes);
  let assemblyFormat = "$bytes `to` $target `if` $enabled `from` $source `if` $valid attr-dict";
}

//===--- Operations of a whole warp, on registers as the hardware lays them out.

class Thread_WarpOp<string mnemonic> : Thread_Op<mnemonic, [MemoryEffects<[MemRead]>]>;

def LoadMatrixOp : Thread_WarpOp<"load_matrix"> {
  let summary = "One 8x8 matrix of 16-bit elements from shared memory for each result";
  let arguments = (ins I32:$address, UnitAttr:$transpose);
  let results = (outs Variadic<I32>:$values);
  let assemblyFormat = "(`transpose` $transpose^)? $address attr-dict `:` type($values)";
}

def MmaOp : Thread_WarpOp<"mma"> {
  let summary = "A 16x16 by 16x8 product of `element`s added to fp32: 4 + 2 + 4 registers";
  let arguments = (ins TypeAttr:$element, Variadic<I32>:$registers);
  let results = (outs I32:$d0, I32:$d1, I32:$d2, I32:$d3);
  let assemblyFormat = "$element $registers attr-dict";
}

def ShuffleOp : Thread_WarpOp<"shuffle"> {
  let summary = "The value that lane `lane` of the warp holds";
  let arguments = (ins I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `from` $lane attr-dict";
}

def BallotOp : Thread_WarpOp<"ballot"> {
  let summary = "One bit for each active lane in which `condition` holds";
  let arguments = (ins I1:$condition);
  let results = (outs I32:$result);
  let assemblyFormat = "$condition attr-dict";
}

def UniformOp : Thread_WarpOp<"uniform"> {
  let summary = "A value that must be the same in all active lanes";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}
