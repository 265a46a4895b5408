#include "dialects/support/Witness.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;

static constexpr StringLiteral witnessFile = "sass";
static constexpr StringLiteral declinePrefix = "declined [";

Location resass::witness(MLIRContext *context, uint32_t address) {
  return FileLineColLoc::get(context, witnessFile, address, 0);
}

Location resass::witness(MLIRContext *context, ArrayRef<uint32_t> addresses) {
  SmallVector<Location> locations;
  for (uint32_t address : addresses)
    locations.push_back(witness(context, address));
  return FusedLoc::get(context, locations);
}

std::vector<uint32_t> resass::witnessAddresses(Location location) {
  std::vector<uint32_t> addresses;
  location->walk([&](Location part) {
    if (auto file = dyn_cast<FileLineColLoc>(part); file && file.getFilename() == witnessFile)
      addresses.push_back(file.getLine());
    return WalkResult::advance();
  });
  llvm::sort(addresses);
  addresses.erase(llvm::unique(addresses), addresses.end());
  return addresses;
}

std::optional<uint32_t> resass::firstWitness(Location location) {
  std::vector<uint32_t> addresses = witnessAddresses(location);
  return addresses.empty() ? std::nullopt : std::optional(addresses.front());
}

LogicalResult resass::emitDecline(Location location, StringRef cause, const Twine &sentence) {
  return emitError(location) << declinePrefix << cause << "]: " << sentence;
}

LogicalResult resass::emitDecline(Operation *op, const Decline &decline) {
  Location location = decline.address ? witness(op->getContext(), *decline.address) : op->getLoc();
  return emitDecline(location, decline.cause, decline.what());
}

void resass::runOrThrow(MLIRContext *context, function_ref<LogicalResult()> action) {
  std::string message;
  std::optional<uint32_t> address;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && message.empty()) {
      message = diagnostic.str();
      address = firstWitness(diagnostic.getLocation());
    }
  });
  if (succeeded(action()))
    return;
  StringRef text = message;
  if (!text.consume_front(declinePrefix))
    throw std::logic_error(message);
  auto [cause, sentence] = text.split("]: ");
  throw Decline(cause.str(), sentence.str(), address);
}
