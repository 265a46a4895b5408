#include "runtime/exec/interposer/Registry.h"

#include "runtime/exec/Reasons.h"
#include "runtime/exec/interposer/Handlers.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Route.h"

#include <pthread.h>

using namespace resass;
using namespace resass::exec;

Code &Kernel::code() const {
  if (!loadedCode)
    throw Code::Unknown("unknown-code", "it was loaded unseen, as by a CUDA runtime before 12");
  if (!loadedCode->closedLibrary.empty())
    throw Code::Unknown("unknown-code", std::string(reasons::closed) + loadedCode->closedLibrary);
  return *loadedCode;
}

CUfunction Kernel::functionOf(const Launch &launch) const {
  // A CUfunction is loaded when it is handed out.
  CUfunction function = launch.function;
  if (function && function == contextless) {
    OutsideCapture outside;
    RESASS_DRIVER_CALL(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(function));
  }
  return function;
}

namespace {
/// For a run that only ports.
struct Bystander : Handler {
  CUresult launch(Launch &launch) override { return launch.runOriginal(); }
};
} // namespace

static std::unique_ptr<Handler> makeHandler(const Kernel &kernel) {
  if (!settings().recordFolder.empty())
    return makeRecorder(kernel);
  if (!settings().useFolder.empty())
    return makeFolderUser(kernel);
  return settings().converts ? makeCacheUser(kernel) : std::make_unique<Bystander>();
}

Handler &Kernel::handler() {
  if (Handler *made = ready.load(std::memory_order_acquire))
    return *made;
  std::lock_guard lock(mutex);
  if (!owned)
    owned = makeHandler(*this);
  ready.store(owned.get(), std::memory_order_release);
  return *owned;
}

Registry &Registry::instance() {
  static auto *const only = new Registry;
  return *only;
}

Registry::Registry() {
  // A forked child unloads modules when it exits, and must not inherit a lock that is held. It
  // can't unlock: the lock knows its holder by thread id.
  pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                 [] { std::construct_at(&instance().mutex); });
}

Registry::Entry Registry::entryOf(const void *handle) const {
  auto found = entries.find(handle);
  return found == entries.end() ? Entry() : found->second;
}

void Registry::put(const void *handle, Entry entry) {
  Entry &slot = entries[handle];
  std::swap(slot, entry);
  if (slot.owner && slot.owner != entry.owner)
    slot.owner->handles.push_back(handle);
}

void Registry::addOwner(const void *owner, std::shared_ptr<Code> code,
                        std::optional<uint64_t> context) {
  std::lock_guard lock(mutex);
  put(owner, {std::make_shared<Owner>(Owner{std::move(code)}), nullptr, context});
}

/// `handle` is the current context's instance of `source`.
void Registry::addInContext(const void *source, const void *handle) {
  std::optional<uint64_t> context = idOfContext(nullptr);
  std::lock_guard lock(mutex);
  Entry entry = entryOf(source);
  entry.context = context;
  put(handle, entry);
}

void Registry::addKernel(const void *owner, const void *handle, const std::string &symbol,
                         const void *contextless) {
  std::lock_guard lock(mutex);
  Entry known = entryOf(owner), before = entryOf(handle);
  std::shared_ptr<Code> code = known.owner ? known.owner->code : nullptr;
  // Some programs ask again before each launch.
  known.kernel = before.kernel && before.kernel->is(code.get(), symbol)
                     ? before.kernel
                     : std::make_shared<Kernel>(code, symbol, contextless);
  put(handle, known);
}

void Registry::removeOwner(const void *owner) {
  std::lock_guard lock(mutex);
  if (std::shared_ptr<Owner> known = entryOf(owner).owner)
    for (const void *handle : known->handles)
      if (entryOf(handle).owner == known)
        entries.erase(handle);
}

/// Whether the context of this id still exists, as the current one or the stream's.
static bool isAtHand(uint64_t id, CUstream stream) {
  CUcontext context = nullptr;
  return idOfContext(nullptr) == id ||
         (RESASS_DRIVER_FUNCTION(cuStreamGetCtx)(stream, &context) == CUDA_SUCCESS &&
          idOfContext(context) == id);
}

std::shared_ptr<Kernel> Registry::find(const void *handle, CUstream stream) {
  std::shared_lock lock(mutex);
  auto found = entries.find(handle);
  if (found == entries.end() || !found->second.kernel)
    return stranger;
  const Entry &entry = found->second;
  return !entry.context || isAtHand(*entry.context, stream) ? entry.kernel : stranger;
}

CUresult exec::dispatch(Launch &launch) {
  RoutedCall *call = RoutedCall::current();
  bool isProbe = call && call->isProbe;
  try {
    std::shared_ptr<Kernel> kernel = Registry::instance().find(launch.function, launch.stream);
    if (!isProbe)
      return kernel->handler().launch(launch);
    call->foresee(launch, kernel->handler());
  } catch (const std::exception &error) {
    warnOfLostLaunch(error.what());
  }
  return isProbe ? CUDA_SUCCESS : launch.runOriginal();
}
