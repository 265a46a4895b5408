#include "tools/resass/Input.h"

#include "passes/recovery/BlockShape.h"
#include "port/Packages.h"
#include "support/OutputFiles.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/Threading.h"

#include <filesystem>

using namespace resass;
using namespace resass::cli;

/// LLVM's demangler, because the C++ library's gives up at 1,024 characters. It recurses, so it is
/// kept from names that could exhaust the stack.
std::string Input::demangle(std::string_view symbol) {
  constexpr size_t longest = 8192;
  return symbol.size() <= longest && symbol.starts_with("_Z") ? llvm::demangle(symbol)
                                                              : std::string(symbol);
}

void Input::declare(Options &options, const char *name) {
  options.required(name, path,
                   "A cubin, a fatbin, a host object, archive, library or executable, a package or "
                   "a folder; - is standard input");
  options.option(
      "-k,--kernel", kernel,
      "A symbol, or a unique part of a mangled or demangled name; in a recording, also a "
      "rank such as @1");
  options.option("--arch", architecture,
                 "An architecture such as sm_90; by default the newest up to sm_90a");
  options.option("--image", image, "An image's number, as `list` shows it");
}

void Input::declareSecond(Options &options, const char *name) {
  options.required(name, path, "The file to compare it with");
  options.option("--kernel-b", kernel, "Its kernel, if not the one of the same name");
  options.option("--arch-b", architecture, "Its architecture, if not that of --arch");
  options.option("--image-b", image, "Its image's number");
}

Bytes Input::bytes() {
  if (!file)
    file = std::make_shared<const InputFile>(path);
  return file->bytes();
}

bool Input::isFolder() const {
  std::error_code ignored;
  return path != "-" && std::filesystem::is_directory(path, ignored);
}

Bytes Input::code() {
  if (!gathered && (isFolder() || port::isPackage(bytes())))
    gathered = std::make_shared<port::Blob>(isFolder() ? port::gatherFolder(path)
                                                       : port::gatherPackage(bytes()));
  return gathered ? Bytes(*gathered) : bytes();
}

std::vector<Image> Input::entries() {
  return findEntries(code(), [&] {
    if (file)
      file->releasePages();
  });
}

const Library &Input::library() {
  if (Bytes all = code(); !opened)
    gathered ? opened.emplace(all, demangle) : opened.emplace(file, demangle);
  return *opened;
}

void Input::requireSingleFile() {
  if (isFolder() || port::isPackage(bytes()))
    throw InputError("this command takes a single file, not a folder or a package");
}

Bytes Input::cubinBytes() {
  requireSingleFile();
  Bytes all = library().bytes();
  if (!elf::hasMagic(all) || elf::File(all).header.machine != elf::cudaMachine)
    throw InputError("not a cubin; `resass extract` writes one");
  return all;
}

Query Input::query() const {
  Query query{kernel, Architecture::parse(architecture), image};
  if (!architecture.empty() && !query.architecture)
    throw InputError("--arch takes a name such as sm_90, not '" + architecture + "'");
  return query;
}

bool Input::isRecording() const {
  std::error_code ignored;
  return isFolder() && std::filesystem::exists(exec::Recording::pathIn(path), ignored);
}

const std::vector<Launched> &Input::launched() {
  if (!recorded)
    recorded = findLaunched(path, query(), [&]() -> const Library & { return library(); });
  return *recorded;
}

std::string Input::recordedBlock() {
  if (!isRecording())
    return "";
  auto [x, y, z] = selectLaunched(launched()).recorded.usualBlock();
  BlockShape block{x, y};
  return z == 1 && block.isWhole() ? block.spelling() : "";
}

Selection Input::selectSupportedFunction() {
  Selection selection = reading([&] {
    return isRecording() ? selectLaunched(launched()).selection : library().selectFunction(query());
  });
  if (!selection.cubin().architecture.isSupported())
    selection.cubin().architecture.decline();
  return selection;
}

bool Input::isExecutable() const {
  using std::filesystem::perms;
  std::error_code error;
  perms granted = std::filesystem::status(path == "-" ? "/dev/stdin" : path, error).permissions();
  return !error && (granted & perms::owner_exec) != perms::none;
}

unsigned cli::countJobs(std::optional<unsigned> asked) {
  if (asked == 0U)
    throw InputError("--jobs must be at least 1");
  return asked.value_or(llvm::hardware_concurrency().compute_thread_count());
}

void Input::checkOutput(const std::string &output) const {
  checkWritable(output);
  std::error_code ignored;
  if (std::filesystem::equivalent(path, output, ignored))
    throw InputError("can't write " + output + ": it is the input");
}
