// The scalar ops: each result depends on the op's operands alone.

include "dialects/thread/ThreadBase.td"

def Rounding : Thread_Enum<"Rounding",
  [["Nearest", "rn"], ["Down", "rm"], ["Up", "rp"], ["Zero", "rz"], ["Away", "rna"]]>;

// `sat` clamps to [0, 1] and makes a NaN zero. `relu` makes a negative number zero.
def Clamp : Thread_Enum<"Clamp", [["None", "none"], ["Saturate", "sat"], ["Relu", "relu"]]>;

// The operand of `sin` and `cos` counts whole turns.
def Function : Thread_Enum<"Function",
  [["Ex2", "ex2"], ["Lg2", "lg2"], ["Rcp", "rcp"], ["Rsqrt", "rsqrt"], ["Sqrt", "sqrt"],
   ["Tanh", "tanh"], ["Sin", "sin"], ["Cos", "cos"]]>;

// Bit 0 is "less", bit 1 "equal", bit 2 "greater" and bit 3 "unordered".
def Comparison : Thread_Enum<"Comparison",
  [["Never", "never"], ["Lt", "lt"], ["Eq", "eq"], ["Le", "le"], ["Gt", "gt"], ["Ne", "ne"],
   ["Ge", "ge"], ["Num", "num"], ["Nan", "nan"], ["Ltu", "ltu"], ["Equ", "equ"], ["Leu", "leu"],
   ["Gtu", "gtu"], ["Neu", "neu"], ["Geu", "geu"], ["Always", "always"]]>;

def Real : AnyTypeOf<[F16, BF16, F32, F64]>;
// Element 0 is the low half of the register.
def Pair : FixedVectorOfLengthAndType<[2], [F16, BF16]>;
def Reals : AnyTypeOf<[Real, Pair]>;
def Word : AnyTypeOf<[I8, I16, I32, I64]>;

//===--- Floating point. A type is printed unless it is f32, or i32 for an integer.
//===--- With `ftz`, subnormal operands and results become zeros of the same sign.

class Thread_FloatOp<string mnemonic, string text, dag operands, string format>
    : Thread_Op<mnemonic, [Pure, SameOperandsAndResultType]> {
  let summary = text;
  let arguments = operands;
  let results = (outs Reals:$result);
  let assemblyFormat = format # " attr-dict `` custom<RealType>(type($result))";
}

class Thread_RoundedOp<string mnemonic, string text, dag operands, string format>
    : Thread_FloatOp<mnemonic, text,
        !con(operands, (ins UnitAttr:$ftz, Usually<Rounding>:$rounding, Usually<Clamp>:$clamp)),
        "(`ftz` $ftz^)? (`round` $rounding^)? (`clamp` $clamp^)? " # format>;

def AddOp : Thread_RoundedOp<"add", "Sum, never fused", (ins Reals:$lhs, Reals:$rhs),
                             "$lhs `,` $rhs">;
def MulOp : Thread_RoundedOp<"mul", "Product, never fused", (ins Reals:$lhs, Reals:$rhs),
                             "$lhs `,` $rhs">;
def FmaOp : Thread_RoundedOp<"fma", "a * b + c, rounded once", (ins Reals:$a, Reals:$b, Reals:$c),
                             "$a `,` $b `,` $c">;

// A NaN loses to a number, and with `nan` it wins. -0 is less than +0.
class Thread_ExtremumOp<string mnemonic, string text>
    : Thread_FloatOp<mnemonic, text, (ins Reals:$lhs, Reals:$rhs, UnitAttr:$ftz, UnitAttr:$nan),
                     "(`ftz` $ftz^)? (`nan` $nan^)? $lhs `,` $rhs">;

def MinOp : Thread_ExtremumOp<"min", "Minimum">;
def MaxOp : Thread_ExtremumOp<"max", "Maximum">;

def ApproxOp : Thread_FloatOp<"approx", "The special-function unit's approximation",
                              (ins Function:$function, Reals:$operand), "$function $operand"> {
  let description = [{
    In f32 and f64 it flushes subnormals, except for `tanh`. In f64 it reads only the operand's
    upper word, and the result's lower word is zero.
  }];
}

def RoundOp : Thread_FloatOp<"round", "Rounds to an integral value",
                             (ins Rounding:$rounding, Reals:$operand, UnitAttr:$ftz),
                             "(`ftz` $ftz^)? $rounding $operand">;

def CompareOp : Thread_Op<"compare", [Pure, AllTypesMatch<["lhs", "rhs"]>]> {
  let summary = "Floating-point comparison";
  let arguments = (ins Comparison:$comparison, Real:$lhs, Real:$rhs, UnitAttr:$ftz);
  let results = (outs I1:$result);
  let assemblyFormat =
    "(`ftz` $ftz^)? $comparison $lhs `,` $rhs attr-dict `` custom<RealType>(type($lhs))";
}

def DivisionCheckOp : Thread_Op<"division_check", [Pure]> {
  let summary = "Whether the exponents are too extreme for the short sequence that divides";
  let arguments = (ins F32:$dividend, F32:$divisor);
  let results = (outs I1:$result);
  let assemblyFormat = "$dividend `,` $divisor attr-dict";
}

//===--- Conversions.

def ConvertOp : Thread_Op<"convert", [Pure]> {
  let summary = "Between floating-point types; with `finite`, what overflows becomes the largest";
  let description = "A tf32 result is an i32 that holds an f32 whose low 13 bits are zero.";
  let arguments = (ins AnyFloat:$operand, UnitAttr:$ftz, Usually<Rounding>:$rounding,
                       Usually<Clamp>:$clamp, UnitAttr:$finite);
  let results = (outs AnyTypeOf<[AnyFloat, I32]>:$result);
  let assemblyFormat = [{
    (`ftz` $ftz^)? (`round` $rounding^)? (`clamp` $clamp^)? (`finite` $finite^)? $operand attr-dict
    `:` type($operand) `to` type($result)
  }];
}

def IntToFloatOp : Thread_Op<"int_to_float", [Pure]> {
  let summary = "Conversion with a rounding mode";
  let arguments = (ins Rounding:$rounding, Word:$operand, UnitAttr:$isSigned);
  let results = (outs Real:$result);
  let builders = [OpBuilder<(ins "Rounding":$rounding, "::mlir::Value":$operand, "bool":$isSigned),
    "build($_builder, $_state, $_builder.getF32Type(), rounding, operand, isSigned);">];
  let assemblyFormat = [{
    (`signed` $isSigned^)? $rounding $operand attr-dict
    `` custom<IntegerAndReal>(type($operand), type($result))
  }];
}

def FloatToIntOp : Thread_Op<"float_to_int", [Pure]> {
  let summary = "Saturating conversion with a rounding mode";
  let description = "A NaN gives 0, or just the top bit if either type has 64 bits.";
  let arguments = (ins Rounding:$rounding, Real:$operand, UnitAttr:$isSigned, UnitAttr:$ftz);
  let results = (outs Word:$result);
  let builders = [OpBuilder<
    (ins "Rounding":$rounding, "::mlir::Value":$operand, "bool":$isSigned, "bool":$ftz),
    "build($_builder, $_state, $_builder.getI32Type(), rounding, operand, isSigned, ftz);">];
  let assemblyFormat = [{
    (`ftz` $ftz^)? (`signed` $isSigned^)? $rounding $operand attr-dict
    `` custom<IntegerAndReal>(type($result), type($operand))
  }];
}

//===--- Bits.

def PackOp : Thread_Op<"pack", [Pure, SameTypeOperands]> {
  let summary = "Two integers as the halves of one twice as wide";
  let arguments = (ins AnySignlessInteger:$low, AnySignlessInteger:$high);
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = "$low `,` $high attr-dict `:` type($low) `->` type($result)";
}

def CastOp : Thread_Op<"cast", [Pure]> {
  let summary = "A word as a pair of halves, or the reverse";
  let arguments = (ins AnyTypeOf<[I32, Pair]>:$operand);
  let results = (outs AnyTypeOf<[I32, Pair]>:$result);
  let assemblyFormat = "$operand attr-dict `:` type($operand) `to` type($result)";
}

def PermuteOp : Thread_Op<"permute", [Pure]> {
  let summary = "Each nibble of `selector` picks one of eight bytes; its top bit spreads the sign";
  let arguments = (ins I32:$low, I32:$high, I32:$selector);
  let results = (outs I32:$result);
  let assemblyFormat = "$low `,` $high `by` $selector attr-dict";
}

def ReverseOp : Thread_Op<"reverse", [Pure]> {
  let summary = "The bits in reverse order";
  let arguments = (ins I32:$operand);
  let results = (outs I32:$result);
  let assemblyFormat = "$operand attr-dict";
}

def DotOp : Thread_Op<"dot", [Pure]> {
  let summary = "c plus the dot product of the bytes of a and b";
  let description = "With `halves`, of a's two halves and b's two low bytes.";
  let arguments = (ins I32:$a, I32:$b, I32:$c, UnitAttr:$signedA, UnitAttr:$signedB,
                       UnitAttr:$halves);
  let results = (outs I32:$result);
  let assemblyFormat = [{
    (`halves` $halves^)? (`signed` $signedA^)? $a `,` (`signed` $signedB^)? $b `,` $c attr-dict
  }];
}

//===--- What a thread starts with.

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
