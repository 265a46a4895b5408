// An input file as a collection of cubins, and the choice of one of its kernels.
#pragma once

#include "lifter/container/Cubin.h"
#include "lifter/container/Images.h"
#include "support/InputFile.h"

#include <functional>
#include <memory>

namespace resass {

/// What the user asked for. An empty field matches everything.
struct Query {
  /// A symbol, or a unique part of a mangled or demangled name.
  std::string kernel;
  std::optional<Architecture> architecture;
  /// An image's number, for files that hold different kernels under one name.
  std::optional<unsigned> image;
};

/// An unpacked image. It refers to its library's bytes.
class LoadedImage {
public:
  explicit LoadedImage(const Image &image) : number(image.number), cubin(image.unpack(storage)) {}
  LoadedImage(const LoadedImage &) = delete;

private:
  std::vector<uint8_t> storage;

public:
  unsigned number;
  Cubin cubin;
};

struct Selection {
  std::shared_ptr<const LoadedImage> image;
  /// Null if a whole image was selected.
  const Function *function = nullptr;

  const Cubin &cubin() const { return image->cubin; }
};

class Library {
public:
  /// Returns a symbol's source-level name, or the symbol itself.
  using Demangler = std::function<std::string(std::string_view)>;

  /// Opens a file, or standard input for `-`.
  explicit Library(const std::string &path, Demangler demangler = {});
  explicit Library(std::shared_ptr<const InputFile> opened, Demangler demangler = {});
  /// Reads from `bytes`, which must outlive the library.
  explicit Library(Bytes bytes, Demangler demangler = {});

  /// Visits the images that match the query's architecture and number, one in memory at a time.
  /// `sm_90` stands for `sm_90a` too. Throws InputError if there are none.
  void forEachImage(const Query &query,
                    const std::function<void(const LoadedImage &)> &visit) const;

  /// The one function that `query` names. Where it exists for several architectures and the query
  /// names none, the newest supported one is taken. Throws InputError for no match or several.
  Selection selectFunction(const Query &query) const;

  /// Like `selectFunction`, but a query without a kernel selects a whole image.
  Selection selectImage(const Query &query) const;

  /// Whether `part` occurs in the mangled or demangled form of `symbol`.
  bool nameContains(std::string_view symbol, std::string_view part) const;
  std::string demangle(std::string_view symbol) const;

  Bytes bytes() const { return contents; }

private:
  Selection load(unsigned number, std::optional<size_t> function) const;

  std::shared_ptr<const InputFile> file;
  Bytes contents;
  Demangler demangler;
  std::vector<Image> images;
};

} // namespace resass
