// Writes case files, with one parameter or buffer a line.

#include "support/JsonField.h"
#include "support/OutputFiles.h"
#include "verify/cases/Case.h"
#include "verify/cases/Spelling.h"

#include <filesystem>
#include <map>

namespace resass::cases {
namespace {

using json::Json;
/// By file name.
using Files = std::map<std::string, Contents>;

std::string hexDigits(uint64_t bits, unsigned bytes) {
  std::string digits;
  for (unsigned place = 2 * bytes; place-- > 0;)
    digits += "0123456789abcdef"[bits >> 4 * place & 15];
  return digits;
}

Json writeScalar(const Scalar &scalar) {
  unsigned bytes = elementBytes(scalar.type), unused = 64 - 8 * bytes;
  uint64_t top = scalar.bits << unused;
  if (!isFloat(scalar.type))
    return isSignedInteger(scalar.type) ? Json(int64_t(top) >> unused) : Json(top >> unused);
  double value = elementValue(scalar.type, scalar.bits);
  return std::isfinite(value) ? Json(value) : Json("0x" + hexDigits(scalar.bits, bytes));
}

Json writeParameter(const Parameter &parameter, const Case &launch) {
  Json object = Json::object();
  if (!parameter.name.empty())
    object["name"] = parameter.name;
  if (parameter.offset)
    object["offset"] = *parameter.offset;
  if (const auto *scalar = std::get_if<Scalar>(&parameter.value)) {
    object[typeName(scalar->type)] = writeScalar(*scalar);
  } else if (const auto *pointer = std::get_if<Pointer>(&parameter.value)) {
    object["pointer"] = pointer->buffer ? Json(launch.buffers.at(*pointer->buffer).name) : Json();
    if (pointer->byteOffset != 0)
      object["plus_bytes"] = pointer->byteOffset;
  } else {
    std::string digits;
    for (uint8_t byte : std::get<Contents>(parameter.value))
      digits += hexDigits(byte, 1);
    object["bytes"] = digits;
  }
  return object;
}

Json writeGenerator(const Generator &generator) {
  const GeneratorSpelling &spelling = generatorSpellings[static_cast<size_t>(generator.kind)];
  Json object{{"kind", spelling.kind}};
  if (!spelling.first.empty())
    object[spelling.first] = generator.first;
  if (!spelling.second.empty())
    object[spelling.second] = generator.second;
  if (!spelling.seed.empty())
    object[spelling.seed] = generator.seed;
  return object;
}

Json writeBuffer(const Buffer &buffer, const Case &launch, Files &files) {
  if (!isBufferName(buffer.name))
    throw InputError("'" + buffer.name + "' can't be the name of a buffer");
  auto addArray = [&](const char *suffix, const Contents &contents) {
    std::string name = launch.name + "." + buffer.name + suffix;
    if (!files.emplace(name, toNpy(buffer.type, buffer.shape, contents)).second)
      throw InputError("two buffers would be written to " + name);
    return name;
  };
  Json object{{"name", buffer.name}, {"type", typeName(buffer.type)}, {"shape", buffer.shape}};
  if (!buffer.variable.empty())
    object["variable"] = buffer.variable;
  if (const auto *stored = std::get_if<Contents>(&buffer.initial))
    object["file"] = addArray(".npy", *stored);
  else if (auto generator = std::get<Generator>(buffer.initial);
           generator.kind != Generator::Kind::Poison)
    object["generate"] = writeGenerator(generator);
  if (buffer.role != Buffer::Role::Input)
    object["role"] = roleNames[static_cast<size_t>(buffer.role)];
  if (buffer.tolerance)
    object["tolerance"] = {{"absolute", buffer.tolerance->absolute},
                           {"relative", buffer.tolerance->relative}};
  if (buffer.tolerance && buffer.tolerance->isFiniteOnly)
    object["tolerance"]["finite_only"] = true;
  if (buffer.expected)
    object["expected"] = addArray(".expected.npy", *buffer.expected);
  return object;
}

std::string layOut(const Json &document) {
  // A symbol is any bytes, but JSON holds only UTF-8.
  auto line = [](const Json &value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::string text;
  for (const auto &[key, value] : document.items()) {
    text += (text.empty() ? "{\n  \"" : ",\n  \"") + key + "\": ";
    if (!value.is_array() || value.empty() || !value.front().is_object()) {
      text += line(value);
      continue;
    }
    for (size_t index = 0; index < value.size(); ++index)
      text += (index == 0 ? "[\n    " : ",\n    ") + line(value[index]);
    text += "\n  ]";
  }
  return text + "\n}\n";
}

void addCase(const Case &launch, Files &files) {
  if (launch.name.empty() || launch.name.find('/') != std::string::npos)
    throw InputError("'" + launch.name + "' can't be the name of a case");
  Json document{{"format", caseFormatName}, {"version", formatVersion}};
  if (!launch.note.empty())
    document["note"] = launch.note;
  if (!launch.kernel.empty())
    document["kernel"] = launch.kernel;
  document["grid"] = launch.grid;
  document["block"] = launch.block;
  document["dynamic_shared_bytes"] = launch.dynamicSharedBytes;
  document["parameters"] = Json::array();
  for (const Parameter &parameter : launch.parameters)
    document["parameters"].push_back(writeParameter(parameter, launch));
  document["buffers"] = Json::array();
  for (const Buffer &buffer : launch.buffers)
    document["buffers"].push_back(writeBuffer(buffer, launch, files));
  std::string text = layOut(document);
  if (!files.emplace(launch.name + ".json", Contents(text.begin(), text.end())).second)
    throw InputError("two cases have the name '" + launch.name + "'");
}

} // namespace

void writeCases(const std::string &folder, std::span<const Case> cases) {
  Files files;
  for (const Case &launch : cases)
    addCase(launch, files);
  std::vector<OutputFile> outputs;
  for (const auto &[name, contents] : files)
    outputs.push_back({std::filesystem::path(folder) / name, contents});

  std::error_code error;
  bool made = std::filesystem::create_directories(folder, error);
  if (error)
    throw InputError("can't make the folder " + folder + ": " + error.message());
  try {
    writeFiles(outputs);
  } catch (...) {
    if (made)
      std::filesystem::remove(folder, error);
    throw;
  }
}

} // namespace resass::cases
