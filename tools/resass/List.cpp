#include "lifter/support/Sha256.h"
#include "tools/resass/Input.h"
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
};

class List : public Command {
public:
  void declare(Options &options) override {
    input.declare(options);
    options.flag("--json", json, "Print JSON, with demangled names and whole hashes");
    options.flag("--all", all, "Include device functions");
  }

  int run() override {
    input.reading([&] { collect(); });
    std::string text;
    llvm::raw_string_ostream out(text);
    json ? printJson(out) : printTable(out);
    std::fwrite(text.data(), 1, text.size(), stdout);
    return 0;
  }

private:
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
        rows.push_back({function.name, image.cubin.architecture.name(), hash, function.isKernel,
                        image.number, static_cast<uint32_t>(function.instructionCount()),
                        function.registers, function.sharedBytes, function.stackBytes,
                        function.parameterBytes});
      }
    });
    if (rows.empty() && !query.kernel.empty())
      throw InputError("no kernel matches '" + query.kernel + "'");
  }

  void printTable(llvm::raw_ostream &out) const {
    out << "arch     image  sha256        instructions  registers  shared  name\n";
    for (const ListRow &row : rows)
      out << llvm::format("%-7s  %5u  %.12s  %12u  %9u  %6u  ", row.architecture.c_str(), row.image,
                          row.hash.c_str(), row.instructions, row.registers, row.sharedBytes)
          << row.name << (row.isKernel ? "\n" : " (device function)\n");
  }

  void printJson(llvm::raw_ostream &out) {
    auto valid = [](const std::string &text) {
      return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
    };
    llvm::json::OStream stream(out, 2);
    stream.object([&] {
      stream.attribute("version", listFormatVersion);
      stream.attributeArray("kernels", [&] {
        for (const ListRow &row : rows)
          stream.object([&] {
            stream.attribute("name", valid(row.name));
            stream.attribute("demangled", valid(input.library().demangle(row.name)));
            stream.attribute("kind", row.isKernel ? "kernel" : "device");
            stream.attribute("arch", row.architecture);
            stream.attribute("instructions", row.instructions);
            stream.attribute("registers", row.registers);
            stream.attribute("shared_bytes", row.sharedBytes);
            stream.attribute("stack_bytes", row.stackBytes);
            stream.attribute("parameter_bytes", row.parameterBytes);
            stream.attribute("image", row.image);
            stream.attribute("image_sha256", row.hash);
          });
      });
    });
    out << '\n';
  }

  Input input;
  bool json = false, all = false;
  std::vector<ListRow> rows;
};

} // namespace

std::unique_ptr<Command> cli::createList() { return std::make_unique<List>(); }
