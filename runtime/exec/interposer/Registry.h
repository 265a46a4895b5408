// Which code each of the driver's handles stands for.
#pragma once

#include "runtime/exec/interposer/Code.h"
#include "runtime/exec/interposer/Launch.h"

#include <shared_mutex>
#include <unordered_map>

namespace resass::exec {

/// A CUfunction or a CUkernel, which launches take alike.
class Kernel {
public:
  Kernel(std::shared_ptr<Code> code, std::string symbol, const void *contextless)
      : symbol(std::move(symbol)), contextless(contextless), loadedCode(std::move(code)) {}

  /// Throws Code::Unknown if the interposer didn't see it being loaded.
  Code &code() const;
  bool is(const Code *code, const std::string &name) const {
    return loadedCode.get() == code && symbol == name;
  }

  /// Made at the first launch.
  Handler &handler();

  const std::string symbol;
  /// Its CUkernel, or null.
  const void *const contextless;

private:
  const std::shared_ptr<Code> loadedCode;
  std::mutex mutex;
  std::unique_ptr<Handler> owned;
  std::atomic<Handler *> ready = nullptr;
};

/// An owner is a CUmodule or a CUlibrary. The driver reuses handles, so each addition replaces.
class Registry {
public:
  static Registry &instance();

  /// `code` is null if it is unknown.
  void addOwner(const void *owner, std::shared_ptr<Code> code);
  void addModuleOf(const void *library, const void *module);
  void addKernel(CUmodule module, CUfunction function, const std::string &symbol) {
    addKernel(module, function, symbol, nullptr);
  }
  void addKernel(CUlibrary library, CUkernel kernel, const std::string &symbol) {
    addKernel(library, kernel, symbol, kernel);
  }
  void addFunctionOf(const void *kernel, const void *function);
  void removeOwner(const void *owner);

  /// Never null.
  std::shared_ptr<Kernel> find(const void *handle);

private:
  struct Owner {
    std::shared_ptr<Code> code;
    /// The modules and kernels that go when it does.
    std::vector<const void *> handles;
  };
  struct Entry {
    std::shared_ptr<Owner> owner;
    /// Null for a module or a library.
    std::shared_ptr<Kernel> kernel;
  };

  Registry();
  void addKernel(const void *owner, const void *handle, const std::string &symbol,
                 const void *contextless);
  Entry entryOf(const void *handle) const;
  void put(const void *handle, Entry entry);

  std::shared_mutex mutex;
  std::unordered_map<const void *, Entry> entries;
  const std::shared_ptr<Kernel> stranger = std::make_shared<Kernel>(nullptr, "", nullptr);
};

} // namespace resass::exec
