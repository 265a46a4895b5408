// Runs during the build: writes one TableGen op for each mnemonic of the instruction description.

#include "lifter/isa/Isa.h"

#include <fstream>
#include <iostream>

using namespace resass;

static std::string effectsOf(const isa::Mnemonic &mnemonic) {
  const std::pair<isa::Space, const char *> resources[] = {{isa::GlobalSpace, "GlobalMemory"},
                                                           {isa::SharedSpace, "SharedMemory"},
                                                           {isa::LocalSpace, "LocalMemory"},
                                                           {isa::ConstantSpace, "ConstantMemory"},
                                                           {isa::MachineState, "MachineState"}};
  std::string list;
  for (auto [space, resource] : resources)
    for (auto [spaces, effect] :
         {std::pair{mnemonic.reads, "MemRead"}, std::pair{mnemonic.writes, "MemWrite"}})
      if (spaces & space)
        list += std::string(list.empty() ? "" : ", ") + effect + "<" + resource + ">";
  return "[" + list + "]";
}

static void writeOp(const isa::Mnemonic &mnemonic, std::ostream &out) {
  std::string className, opName;
  for (char letter : mnemonic.name) {
    opName += static_cast<char>(std::tolower(letter));
    if (std::isalnum(letter))
      className += letter;
  }
  std::string arguments = '"' + opName + "\", [{" + std::string(mnemonic.summary) + "}]";
  out << "def Sass_" << className << "Op : ";
  if (mnemonic.flow == isa::Flow::Next)
    out << "Sass_Plain<" << arguments << ", " << effectsOf(mnemonic) << ">;\n";
  else
    out << (mnemonic.flow == isa::Flow::Call ? "Sass_Call<" : "Sass_Terminator<") << arguments
        << ">;\n";
}

int main(int argc, char **argv) try {
  if (argc != 2)
    throw std::runtime_error("usage: resass-generate-ops OUTPUT.td");
  std::ofstream out(argv[1]);
  out << "// Generated from lifter/isa/families.\n\ninclude \"dialects/sass/SassBase.td\"\n\n";
  for (const isa::Mnemonic &mnemonic : isa::allMnemonics())
    writeOp(mnemonic, out);
  return out.flush() ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
