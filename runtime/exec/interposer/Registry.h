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

  /// Throws Code::Unknown if the interposer didn't see it being loaded, or it is closed.
  Code &code() const;
  bool is(const Code *code, const std::string &name) const {
    return loadedCode.get() == code && symbol == name;
  }

  /// The launch's function in the current context, which this loads. Throws DriverError.
  CUfunction functionOf(const Launch &launch) const;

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
/// Modules and their functions end with their context, maybe unseen, so they go by its unique id.
class Registry {
public:
  static Registry &instance();

  /// `code` is null if it is unknown.
  void addOwner(CUmodule module, std::shared_ptr<Code> code) {
    addOwner(module, std::move(code), idOfContext(nullptr));
  }
  void addOwner(CUlibrary library, std::shared_ptr<Code> code) {
    addOwner(library, std::move(code), std::nullopt);
  }
  void addModuleOf(const void *library, const void *module) { addInContext(library, module); }
  void addKernel(CUmodule module, CUfunction function, const std::string &symbol) {
    addKernel(module, function, symbol, nullptr);
  }
  void addKernel(CUlibrary library, CUkernel kernel, const std::string &symbol) {
    addKernel(library, kernel, symbol, kernel);
  }
  void addFunctionOf(const void *kernel, const void *function) { addInContext(kernel, function); }
  void removeOwner(const void *owner);

  /// What `handle` stands for in a launch on `stream`. Never null.
  std::shared_ptr<Kernel> find(const void *handle, CUstream stream);
  bool isStranger(const Kernel &kernel) const { return &kernel == stranger.get(); }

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
    /// Nothing for a library and its kernels.
    std::optional<uint64_t> context;
  };

  Registry();
  void addOwner(const void *owner, std::shared_ptr<Code> code, std::optional<uint64_t> context);
  void addInContext(const void *source, const void *handle);
  void addKernel(const void *owner, const void *handle, const std::string &symbol,
                 const void *contextless);
  Entry entryOf(const void *handle) const;
  void put(const void *handle, Entry entry);

  std::shared_mutex mutex;
  std::unordered_map<const void *, Entry> entries;
  const std::shared_ptr<Kernel> stranger = std::make_shared<Kernel>(nullptr, "", nullptr);
};

/// Gives a launch to its kernel's handler. If that fails, the original runs.
CUresult dispatch(Launch &launch);

} // namespace resass::exec
