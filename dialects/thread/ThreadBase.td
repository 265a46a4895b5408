// What one GPU thread can do that the upstream dialects can't say.
// See docs/design/thread-dialect.md.
// Each group of ops has a header of its own, because most code needs only the scalar ones.

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Thread_Dialect : Dialect {
  let name = "thread";
  let cppNamespace = "::resass::thread";
  let summary = "Operations of a GPU thread that upstream dialects lack";
  let extraClassDeclaration = [{
  private:
    void registerMachineOps();
    void registerAsyncOps();
  }];
}

class Thread_Enum<string name, list<list<string>> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
                                       I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::resass::thread";
}

// An enumeration whose first case is left out of the text.
class Usually<I32EnumAttr type>
    : DefaultValuedAttr<type, "::resass::thread::" # type.className # "{}">;

class Thread_Op<string mnemonic, list<Trait> traits = []> : Op<Thread_Dialect, mnemonic, traits>;
