#include "passes/meaning/Routines.h"

#include "dialects/support/Witness.h"
#include "lifter/flow/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

Type meaning::typeOfRegister(Type sassType) {
  return IntegerType::get(sassType.getContext(),
                          cast<sass::RegisterType>(sassType).isPredicate() ? 1 : 32);
}

bool meaning::isGeneralRegister(Type sassType, unsigned index) {
  return cast<sass::RegisterType>(sassType).getId() == flow::firstId(isa::RegisterFile::R) + index;
}

static void noteLink(Block *entry, Routine &routine) {
  for (Block *block : llvm::depth_first(entry))
    if (auto last = dyn_cast<sass::InstructionOp>(block->back());
        last && last.getInstruction().mnemonic->flow == isa::Flow::Return &&
        last.getInstruction().find("a")->reg !=
            isa::Register{isa::RegisterFile::R, linkRegister, 2})
      return;
  SmallVector<int32_t> places;
  for (ArrayRef<Type> registers : {ArrayRef(routine.arguments), ArrayRef(routine.results)})
    for (auto [index, reg] : llvm::enumerate(registers))
      if (isGeneralRegister(reg, linkRegister))
        places.push_back(static_cast<int32_t>(index));
  if (places.size() == 2)
    routine.function->setAttr(linkName,
                              DenseI32ArrayAttr::get(routine.function.getContext(), places));
}

/// The registers that every return hands over.
static SmallVector<Type> findResults(Block *entry) {
  std::optional<SmallVector<Type>> results;
  for (Block *block : llvm::depth_first(entry)) {
    auto last = dyn_cast<sass::InstructionOp>(block->back());
    if (!last || last.getInstruction().mnemonic->flow != isa::Flow::Return)
      continue;
    SmallVector<Type> handed(last.getImplicitSources().getTypes());
    if (results)
      llvm::erase_if(*results, [&](Type type) { return !llvm::is_contained(handed, type); });
    else
      results = handed;
  }
  return results.value_or(SmallVector<Type>());
}

func::FuncOp Routines::translateKernel(sass::FunctionOp kernel) {
  routines.clear();
  if (image)
    image->kernelSection = kernel.getSection();
  return get(&kernel.getBody().front()).function;
}

const Routine &Routines::get(Block *entry) {
  auto [place, isNew] = routines.try_emplace(entry);
  Routine &routine = place->second;
  if (!isNew)
    return routine;
  auto source = cast<sass::FunctionOp>(entry->getParentOp());
  bool isKernel = entry->isEntryBlock() && source.getKernel();
  std::string name = source.getSymbol().str();
  if (!entry->isEntryBlock())
    name += "$" + llvm::utohexstr(witnessAddresses(entry->front().getLoc()).front(), true);
  if (!source.getKernel() && image)
    name += "$in" + llvm::utostr(image->kernelSection.value_or(0));
  if (!isKernel) {
    llvm::append_range(routine.arguments, entry->getArgumentTypes());
    routine.results = findResults(entry);
  }
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  routine.function = builder.create<func::FuncOp>(
      isKernel ? source.getLoc() : entry->front().getLoc(), name,
      builder.getFunctionType(llvm::map_to_vector(routine.arguments, typeOfRegister),
                              llvm::map_to_vector(routine.results, typeOfRegister)));
  if (!isKernel)
    routine.function.setPrivate();
  if (!isKernel && options.wholeValues)
    noteLink(entry, routine);
  translateBody(*this, entry, routine);
  return routine;
}

/// What a register holds at a call. One that the caller never mentions is undefined.
static Value handedOver(Context &c, Type reg) {
  for (Value source : c.op.getImplicitSources())
    if (source.getType() == reg)
      return c.lookUp(source);
  return c.create<thread::UndefinedOp>(typeOfRegister(reg));
}

/// The registers that are not among `written` keep their values.
static void takeBack(Context &c, ArrayRef<Type> written, ValueRange values) {
  for (Value result : c.op.getImplicitResults()) {
    const auto *found = llvm::find(written, result.getType());
    c.translation.values[result] =
        found == written.end() ? handedOver(c, result.getType()) : values[found - written.begin()];
  }
}

/// The widths of each one's arguments and result.
static const auto &driverFunctions() {
  static const llvm::StringMap<std::pair<SmallVector<unsigned>, unsigned>> signatures = {
      {"vprintf", {{64, 64}, 32}},
      {"__assertfail", {{64, 64, 32, 64, 64}, 0}},
      {"malloc", {{64}, 64}},
      {"free", {{64}, 0}}};
  return signatures;
}

/// Arguments begin in R4, with those of 64 bits in even registers. So does the result.
void Routines::callDriver(Context &c, StringRef name) {
  auto found = driverFunctions().find(name);
  if (found == driverFunctions().end())
    throw Decline("external-function", "This calls " + name.str() + ", which the cubin lacks.",
                  c.instruction.address);
  auto [widths, resultWidth] = found->second;
  auto general = [&](unsigned index) -> Type {
    return c.getType<sass::RegisterType>(flow::firstId(isa::RegisterFile::R) + index);
  };
  SmallVector<Value> arguments;
  unsigned next = 4;
  for (unsigned width : widths) {
    next = llvm::alignTo(next, width / 32);
    Value low = handedOver(c, general(next++));
    arguments.push_back(width == 32 ? low : c.pack(low, handedOver(c, general(next++))));
  }
  auto callee = module.lookupSymbol<func::FuncOp>(name);
  if (!callee) {
    SmallVector<Type> results(resultWidth != 0, c.getIntegerType(resultWidth));
    callee =
        OpBuilder::atBlockEnd(module.getBody())
            .create<func::FuncOp>(c.getUnknownLoc(), name,
                                  c.getFunctionType(ValueRange(arguments).getTypes(), results));
    callee.setPrivate();
  }
  auto call = c.create<func::CallOp>(callee, arguments);
  if (!resultWidth)
    return takeBack(c, {}, {});
  Value wide = c.resize(call.getResult(0), 64);
  takeBack(c, {general(4), general(5)}, {c.resize(wide, 32), c.upperWord(wide)});
}

static Block *subroutineAt(sass::FunctionOp function, uint32_t address) {
  Location location = witness(function.getContext(), address);
  for (Block &block : function.getBody())
    if (block.front().getLoc() == location && !block.isEntryBlock())
      return &block;
  return nullptr;
}

void Routines::callRoutine(Context &c, Block *entry) {
  const Routine &callee = get(entry);
  auto arguments =
      llvm::map_to_vector(callee.arguments, [&](Type reg) { return handedOver(c, reg); });
  takeBack(c, callee.results, c.create<func::CallOp>(callee.function, arguments).getResults());
}

/// Whether one of the function's own constant banks has `address` as a 64-bit entry.
static bool tableHolds(sass::FunctionOp function, uint64_t address) {
  std::string entry =
      llvm::toHex(ArrayRef(reinterpret_cast<const uint8_t *>(&address), sizeof address));
  for (auto image : function->getParentOfType<ModuleOp>().getOps<sass::ImageOp>())
    for (auto section : image.getOps<sass::SectionOp>())
      if (section.getInfo() == function.getSection() &&
          section.getTitle().starts_with(".nv.constant") &&
          section.getData().value_or("").contains_insensitive(entry))
        return true;
  return false;
}

/// Makes the call that `target` has the number of, and traps if there is none.
static void dispatchCall(Context &c, Value target,
                         const std::map<int32_t, std::function<void()>> &calls) {
  Block *before = c.getInsertionBlock();
  Block *after = c.createBlock(before->getParent(), std::next(before->getIterator()));
  ResultRange results = c.op.getImplicitResults();
  auto finishCase = [&] {
    c.create<cf::BranchOp>(after, llvm::map_to_vector(results, [&](Value result) {
                             return c.translation.values.at(result);
                           }));
  };
  SmallVector<int32_t> addresses;
  SmallVector<Block *> cases;
  for (const auto &[address, call] : calls) {
    addresses.push_back(address);
    cases.push_back(c.createBlock(after));
    call();
    finishCase();
  }
  Block *stray = c.createBlock(after);
  c.create<thread::TrapOp>(c.constant(1, 1));
  takeBack(c, {}, {});
  finishCase();
  c.setInsertionPointToEnd(before);
  c.create<cf::SwitchOp>(target, stray, ValueRange(), ArrayRef(addresses), cases,
                         SmallVector<ValueRange>(cases.size()));
  for (Value result : results)
    c.translation.values[result] = after->addArgument(typeOfRegister(result.getType()), c.getLoc());
  c.setInsertionPointToEnd(after);
}

/// The register holds the address of a subroutine of this section. Those that are called by name
/// are candidates only if a table has their address too.
void Routines::callThroughRegister(Context &c) {
  sass::FunctionOp caller = c.translation.source;
  std::set<int64_t> named;
  caller.walk([&](sass::InstructionOp op) {
    const isa::Instruction &other = op.getInstruction();
    if (other.mnemonic->flow == isa::Flow::Call && flow::isDirectCall(other))
      named.insert(flow::findTarget(other)->value);
  });
  std::map<int32_t, std::function<void()>> calls;
  for (Function::Subroutine subroutine : image->describe(caller).subroutines) {
    auto address = static_cast<int32_t>(subroutine.address);
    Block *entry = subroutineAt(caller, address);
    if (entry && (!named.contains(address) || tableHolds(caller, address)))
      calls[address] = [&, entry] { callRoutine(c, entry); };
  }
  dispatchCall(c, c.add(c.rawWords("a", 2).front(), c.constant(c.operand("target").value)), calls);
}

/// The register holds the address of one of the functions whose address the cubin takes.
void Routines::callThroughPointer(Context &c) {
  auto functions = module.getOps<sass::FunctionOp>();
  std::map<int32_t, std::function<void()>> calls;
  for (const elf::Symbol *symbol : image->pointedFunctions()) {
    auto callee =
        llvm::find_if(functions, [&](auto it) { return it.getSection() == symbol->section; });
    if (callee != functions.end())
      calls[image->addressOfFunction(*symbol)] = [&, callee] { callSeparate(c, *callee); };
    else if (!symbol->section && driverFunctions().contains(symbol->name))
      calls[image->addressOfFunction(*symbol)] = [&, symbol] { callDriver(c, symbol->name); };
    else
      throw Decline("function-pointer",
                    "This may call " + std::string(symbol->name) + ", which the cubin lacks.",
                    c.instruction.address);
  }
  dispatchCall(c, c.rawWords("a", 2).front(), calls);
}

void Routines::callSeparate(Context &c, sass::FunctionOp callee) try {
  Block *entry = &callee.getBody().front();
  callRoutine(c, entry);
  // Unless they were lifted together, a call hands over only the registers that its section
  // mentions, and one that a device function merely passes on would be lost.
  auto isHanded = [&](Type reg) {
    return llvm::is_contained(c.op.getImplicitSources().getTypes(), reg);
  };
  if (!c.translation.source.getKernel() &&
      !(llvm::all_of(get(entry).arguments, isHanded) && llvm::all_of(get(entry).results, isHanded)))
    throw Decline("external-function", "This function was lifted apart from its caller.", 0);
} catch (const Decline &inner) {
  if (callee == c.translation.source)
    throw;
  // A decline's address is one in the kernel's own section.
  throw Decline(inner.cause,
                "At 0x" + llvm::utohexstr(inner.address.value_or(0), true) + " of " +
                    callee.getSymbol().str() + ": " + inner.what(),
                c.instruction.address);
}

void Routines::call(Context &c) {
  c.takeAll({"ABS", "REL", "NOINC"});
  c.branchOnGuard(c.predicate("pp"));
  sass::FunctionOp caller = c.translation.source;
  StringRef name;
  if (auto symbol = c.op->getAttrOfType<StringAttr>(sass::attribute::relocation)) {
    name = symbol;
  } else if (flow::isDirectCall(c.instruction)) {
    if (Block *entry = subroutineAt(caller, flow::findTarget(c.instruction)->value))
      return callRoutine(c, entry);
    if (c.instruction.has("REL") && !flow::findTarget(c.instruction)->value && !caller.getKernel())
      return callSeparate(c, caller);
  } else if (image && c.instruction.has("REL")) {
    return callThroughRegister(c);
  } else if (image && c.operand("a").reg.count == 2 && !c.operand("target").value) {
    name = image->functionAt(c.rawWords("a", 2).front());
    if (name.empty())
      return callThroughPointer(c);
  }
  if (name.empty())
    throw Decline("function-pointer", "It is not known which function this calls.",
                  c.instruction.address);
  for (auto function : module.getOps<sass::FunctionOp>())
    if (function.getSymbol() == name && !function.getKernel())
      return callSeparate(c, function);
  callDriver(c, name);
}
