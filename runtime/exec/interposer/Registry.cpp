#include "runtime/exec/interposer/Registry.h"

#include "runtime/exec/interposer/Process.h"

#include <pthread.h>

using namespace resass;
using namespace resass::exec;

Code &Kernel::code() const {
  if (!loadedCode)
    throw Code::Unknown("unknown-code", "it was loaded unseen, as by a CUDA runtime before 12");
  return *loadedCode;
}

Handler &Kernel::handler() {
  if (Handler *made = ready.load(std::memory_order_acquire))
    return *made;
  std::lock_guard lock(mutex);
  if (!owned)
    owned = settings().recordFolder.empty() ? makeReplacer(*this) : makeRecorder(*this);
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

void Registry::addOwner(const void *owner, std::shared_ptr<Code> code) {
  std::lock_guard lock(mutex);
  put(owner, {std::make_shared<Owner>(Owner{std::move(code)})});
}

void Registry::addModuleOf(const void *library, const void *module) {
  std::lock_guard lock(mutex);
  put(module, entryOf(library));
}

void Registry::addKernel(const void *owner, const void *handle, const std::string &symbol,
                         const void *contextless) {
  std::lock_guard lock(mutex);
  std::shared_ptr<Owner> known = entryOf(owner).owner;
  std::shared_ptr<Code> code = known ? known->code : nullptr;
  // Some programs ask again before each launch.
  if (auto kernel = entryOf(handle).kernel; !kernel || !kernel->is(code.get(), symbol))
    put(handle, {known, std::make_shared<Kernel>(code, symbol, contextless)});
}

void Registry::addFunctionOf(const void *kernel, const void *function) {
  std::lock_guard lock(mutex);
  put(function, entryOf(kernel));
}

void Registry::removeOwner(const void *owner) {
  std::lock_guard lock(mutex);
  if (std::shared_ptr<Owner> known = entryOf(owner).owner)
    for (const void *handle : known->handles)
      if (entryOf(handle).owner == known)
        entries.erase(handle);
}

std::shared_ptr<Kernel> Registry::find(const void *handle) {
  std::shared_lock lock(mutex);
  auto found = entries.find(handle);
  return found != entries.end() && found->second.kernel ? found->second.kernel : stranger;
}
