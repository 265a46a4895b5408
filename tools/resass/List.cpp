#include "support/Sha256.h"
#include "tools/resass/Input.h"
#include "tools/resass/Summary.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

using namespace resass;
using namespace resass::cli;

namespace {

constexpr int listFormatVersion = 1;

struct ListRow {
  std::string name, architecture, hash;
  bool isKernel;
  unsigned image;
  uint32_t instructions, registers, sharedBytes, stackBytes, parameterBytes;
  /// In a recording.
  const Launched *launched = nullptr;
};

ListRow rowOf(const LoadedImage &image, const Function &function, const std::string &hash) {
  return {function.name,
          image.cubin.architecture.name(),
          hash,
          function.isKernel,
          image.number,
          static_cast<uint32_t>(function.instructionCount()),
          function.registers,
          function.sharedBytes,
          function.stackBytes,
          function.parameterBytes};
}

std::string validText(const std::string &text) {
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

void printTimes(const Launched &kernel, llvm::json::OStream &stream) {
  stream.attribute("rank", kernel.rank);
  stream.attribute("seconds", kernel.recorded.seconds());
  stream.attribute("launches", kernel.recorded.launches());
}

const char *kindOf(const Image &image) { return image.kind == CodeKind::Ptx ? "ptx" : "lto"; }

class List : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.flag("--json", json, "Print JSON, with demangled names and whole hashes");
    options.flag("--all", all,
                 "Include device functions, and a recording's kernels that never ran");
    options.flag("--summary", summary, "Say which GPUs the file runs on, natively and through PTX");
  }

  int run() override {
    std::string text;
    llvm::raw_string_ostream out(text);
    Query query = input.query();
    std::optional<Decline> decline;
    if (summary) {
      if (all || query.image || !query.kernel.empty())
        throw InputError("--summary is about the whole file; it takes only --arch and --json");
      input.reading([&] { printSummary(input.code(), query.architecture, json, out); });
    } else if (input.isRecording() && !all) {
      input.reading([&] { collectLaunched(); });
      json ? printJson(out) : printRecording(out);
    } else {
      decline = input.reading([&] { return collectAll(query); });
      json ? printJson(out) : printTable(out);
    }
    std::fwrite(text.data(), 1, text.size(), stdout);
    if (decline)
      throw Decline(*decline);
    return 0;
  }

private:
  /// A file without machine code is declined, but only after what it has is shown.
  std::optional<Decline> collectAll(const Query &query) {
    std::optional<Decline> decline;
    try {
      collect();
    } catch (const Decline &thrown) {
      if (thrown.cause != "no-machine-code")
        throw;
      decline = thrown;
    }
    if (query.kernel.empty() && !query.image)
      for (const Image &image : input.entries())
        if (image.kind != CodeKind::Cubin &&
            (!query.architecture || query.architecture->sm == image.sm))
          uncompiled.push_back(image);
    return decline;
  }

  void collect() {
    const Library &library = input.library();
    Query query = input.query();
    library.forEachImage(query, [&](const LoadedImage &image) {
      std::string hash;
      for (const Function &function : image.cubin.functions) {
        if ((!function.isKernel && !all) || !library.nameContains(function.name, query.kernel))
          continue;
        if (hash.empty())
          hash = sha256(image.cubin.bytes());
        rows.push_back(rowOf(image, function, hash));
      }
    });
    if (rows.empty() && !query.kernel.empty())
      throw InputError("no kernel matches '" + query.kernel + "'");
  }

  void collectLaunched() {
    for (const Launched &kernel : input.launched()) {
      if (const auto &[image, function] = kernel.selection; image)
        rows.emplace_back(rowOf(*image, *function, kernel.recorded.imageSha256)).launched = &kernel;
      else
        unread.push_back(&kernel);
    }
  }

  void printRecording(llvm::raw_ostream &out) {
    out << "rank   share          ms  launches  arch     image  name\n";
    for (const Launched &kernel : input.launched()) {
      out << llvm::format("%-5s %5.1f%% %11.3f %9" PRIu64 "  ", kernel.rank.c_str(),
                          100 * kernel.share, 1e3 * kernel.recorded.seconds(),
                          kernel.recorded.launches());
      if (const LoadedImage *image = kernel.selection.image.get())
        out << llvm::format("%-7s  %5u  ", image->cubin.architecture.name().c_str(), image->number)
            << kernel.recorded.symbol << '\n';
      else
        out << "-            -  " << kernel.recorded.symbol << " (" << kernel.recorded.problem
            << ")\n";
    }
  }

  void printTable(llvm::raw_ostream &out) const {
    out << "arch     image  sha256        instructions  registers  shared  name\n";
    for (const ListRow &row : rows)
      out << llvm::format("%-7s  %5u  %.12s  %12u  %9u  %6u  ", row.architecture.c_str(), row.image,
                          row.hash.c_str(), row.instructions, row.registers, row.sharedBytes)
          << row.name << (row.isKernel ? "\n" : " (device function)\n");
    if (!uncompiled.empty())
      out << "\nkind  number  arch               bytes\n";
    for (const Image &image : uncompiled)
      out << llvm::format("%-4s  %6u  %-12s  %10zu\n", kindOf(image), image.number,
                          image.architectureName().c_str(), image.size);
  }

  void printJson(llvm::raw_ostream &out) {
    llvm::json::OStream stream(out, 2);
    stream.object([&] {
      stream.attribute("version", listFormatVersion);
      stream.attributeArray("kernels", [&] {
        for (const ListRow &row : rows)
          stream.object([&] {
            stream.attribute("name", validText(row.name));
            stream.attribute("demangled", validText(Input::demangle(row.name)));
            stream.attribute("kind", row.isKernel ? "kernel" : "device");
            stream.attribute("arch", row.architecture);
            stream.attribute("instructions", row.instructions);
            stream.attribute("registers", row.registers);
            stream.attribute("shared_bytes", row.sharedBytes);
            stream.attribute("stack_bytes", row.stackBytes);
            stream.attribute("parameter_bytes", row.parameterBytes);
            stream.attribute("image", row.image);
            stream.attribute("image_sha256", row.hash);
            if (row.launched)
              printTimes(*row.launched, stream);
          });
      });
      if (input.isRecording() && !all)
        stream.attributeArray("unread", [&] {
          for (const Launched *kernel : unread)
            stream.object([&] {
              stream.attribute("name", validText(kernel->recorded.symbol));
              stream.attribute("problem", validText(kernel->recorded.problem));
              printTimes(*kernel, stream);
            });
        });
      stream.attributeArray("uncompiled", [&] {
        for (const Image &image : uncompiled)
          stream.object([&] {
            stream.attribute("kind", kindOf(image));
            stream.attribute("number", image.number);
            stream.attribute("arch", image.architectureName());
            stream.attribute("bytes", image.size);
          });
      });
    });
    out << '\n';
  }

  Input input;
  bool json = false, all = false, summary = false;
  std::vector<ListRow> rows;
  std::vector<Image> uncompiled;
  std::vector<const Launched *> unread;
};

} // namespace

std::unique_ptr<Command> cli::createList() { return std::make_unique<List>(); }
