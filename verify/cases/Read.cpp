// Reads case files. People write them, so each error says where it is.

#include "lifter/support/InputFile.h"
#include "lifter/support/JsonField.h"
#include "verify/cases/Case.h"
#include "verify/cases/Spelling.h"

#include <charconv>
#include <filesystem>

namespace resass::cases {
namespace {

using json::Field;
namespace fs = std::filesystem;

std::optional<Field> optionalField(const Field &object, std::string_view key) {
  if (key.empty() || !object.json.contains(key))
    return std::nullopt;
  return object[std::string(key)];
}

std::string optionalText(const Field &object, std::string_view key) {
  std::optional<Field> field = optionalField(object, key);
  return field ? field->text() : "";
}

uint64_t readUnsigned(const Field &field) {
  field.require(field.json.is_number_unsigned(), "is not an unsigned integer");
  return field.json.get<uint64_t>();
}

double readReal(const Field &object, std::string_view key, double otherwise) {
  std::optional<Field> field = optionalField(object, key);
  if (!field)
    return otherwise;
  field->require(field->json.is_number(), "is not a number");
  return field->json.get<double>();
}

/// A lone number stands for a list of one.
Shape readSizes(const Field &field) {
  Shape sizes;
  for (const Field &item : field.json.is_array() ? field.items() : std::vector{field})
    sizes.push_back(readUnsigned(item));
  return sizes;
}

std::array<uint32_t, 3> readExtent(const Field &field, const Shape &limits) {
  Shape sizes = readSizes(field);
  field.require(!sizes.empty() && sizes.size() <= 3, "does not have one to three sizes");
  std::array<uint32_t, 3> extent{1, 1, 1};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    field.require(sizes[axis] >= 1 && sizes[axis] <= limits[axis],
                  "is not within [1, 1, 1] to [" + listText(limits) + "]");
    extent[axis] = sizes[axis];
  }
  return extent;
}

std::optional<uint64_t> parseHex(std::string_view digits) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

Scalar readScalar(const Field &field, ElementType type) {
  const json::Json &value = field.json;
  uint64_t allBits = ~0ULL >> (64 - 8 * elementBytes(type));
  std::string outOfRange = "does not fit " + std::string(typeName(type));
  if (value.is_string() && field.text().starts_with("0x")) {
    std::optional<uint64_t> bits = parseHex(field.text().substr(2));
    field.require(bits && *bits <= allBits, outOfRange);
    return {type, *bits};
  }
  if (isFloat(type)) {
    if (value == "inf" || value == "-inf" || value == "nan")
      return {type, floatBits(type, std::stod(field.text()))};
    field.require(value.is_number(), R"(is not a number, "inf", "-inf", "nan" or "0x" and bits)");
    uint64_t bits = floatBits(type, value.get<double>());
    field.require(std::isfinite(elementValue(type, bits)), outOfRange);
    return {type, bits};
  }
  if (value.is_boolean())
    return {type, field.flag()};
  field.require(value.is_number_integer(), R"(is not an integer or "0x" and bits)");
  auto bits = value.get<uint64_t>();
  uint64_t highest = isSignedInteger(type) ? allBits / 2 : allBits;
  field.require(value.is_number_unsigned() || bits == 0 ? bits <= highest
                                                        : isSignedInteger(type) && ~bits <= highest,
                outOfRange);
  return {type, bits & allBits};
}

Contents readRawBytes(const Field &field) {
  std::string digits = field.text();
  std::erase(digits, ' ');
  Contents bytes;
  for (size_t index = 0; index < digits.size(); index += 2) {
    std::optional<uint64_t> byte = parseHex(digits.substr(index, 2));
    field.require(byte && digits.size() % 2 == 0, "is not pairs of hexadecimal digits");
    bytes.push_back(*byte);
  }
  return bytes;
}

Pointer readPointer(const Field &field, const std::vector<Buffer> &buffers) {
  Field target = field["pointer"];
  Pointer pointer;
  uint64_t size = 0;
  if (!target.json.is_null()) {
    auto buffer = std::ranges::find(buffers, target.text(), &Buffer::name);
    target.require(buffer != buffers.end(), "names no buffer: '" + target.text() + "'");
    pointer.buffer = buffer - buffers.begin();
    size = buffer->bytes();
  }
  if (std::optional<Field> offset = optionalField(field, "plus_bytes")) {
    offset->require(readUnsigned(*offset) <= size, "lies past the end of the buffer");
    pointer.byteOffset = readUnsigned(*offset);
  }
  return pointer;
}

Parameter readParameter(const Field &field, const std::vector<Buffer> &buffers) {
  field.require(field.json.is_object(), R"(is not an object such as {"i32": 7})");
  std::vector<std::string> kinds;
  for (const auto &item : field.json.items())
    if (item.key() != "name" && item.key() != "offset" && item.key() != "plus_bytes")
      kinds.push_back(item.key());
  for (const std::string &kind : kinds)
    field.require(kind == "pointer" || kind == "bytes" || typeNamed(kind),
                  "has the unknown field '" + kind + "'");
  field.require(kinds.size() == 1, "does not have exactly one value");
  const std::string &kind = kinds.front();

  Parameter parameter{.name = optionalText(field, "name")};
  if (std::optional<Field> offset = optionalField(field, "offset"))
    parameter.offset = offset->number();
  if (kind == "pointer") {
    parameter.value = readPointer(field, buffers);
    return parameter;
  }
  field.allowOnly({"name", "offset", kind});
  if (kind == "bytes")
    parameter.value = readRawBytes(field[kind]);
  else
    parameter.value = readScalar(field[kind], *typeNamed(kind));
  return parameter;
}

template <typename Choices, typename NameOf = std::identity>
size_t readChoice(const Field &field, const Choices &choices, NameOf nameOf = {}) {
  std::string all;
  for (const auto &choice : choices)
    all += (all.empty() ? "" : ", ") + std::string(std::invoke(nameOf, choice));
  auto found = std::ranges::find(choices, field.text(), nameOf);
  field.require(found != choices.end(), "is not one of " + all);
  return found - choices.begin();
}

Generator readGenerator(const Field &field) {
  size_t kind = readChoice(field["kind"], generatorSpellings, &GeneratorSpelling::kind);
  const GeneratorSpelling &spelling = generatorSpellings[kind];
  field.allowOnly({"kind", spelling.first, spelling.second, spelling.seed});
  Generator generator{static_cast<Generator::Kind>(kind), readReal(field, spelling.first, 0),
                      readReal(field, spelling.second, spelling.defaultSecond)};
  // It has no default, which would give two buffers the same contents unnoticed.
  if (!spelling.seed.empty())
    generator.seed = readUnsigned(field["seed"]);
  field.require(generator.kind != Generator::Kind::Uniform || generator.first < generator.second,
                "does not have 'low' below 'high'");
  return generator;
}

Tolerance readTolerance(const Field &field) {
  field.allowOnly({"absolute", "relative"});
  Tolerance tolerance{readReal(field, "absolute", 0), readReal(field, "relative", 0)};
  field.require(tolerance.absolute >= 0 && tolerance.relative >= 0, "is negative");
  return tolerance;
}

Array readArray(const Field &field, const fs::path &folder) {
  std::string path = folder / field.text();
  try {
    return fromNpy(InputFile(path).bytes());
  } catch (const InputError &error) {
    throw InputError(field.path + ": " + path + ": " + error.what());
  }
}

/// Unsigned integers may hold the bits of another type, as they must for bf16.
void requireFit(const Field &field, const Array &array, const Buffer &buffer) {
  bool holdsBits = !isFloat(array.type) && !isSignedInteger(array.type) &&
                   elementBytes(array.type) == elementBytes(buffer.type);
  field.require((array.type == buffer.type || holdsBits) && array.contents.size() == buffer.bytes(),
                "holds " + std::string(typeName(array.type)) + " [" + listText(array.shape) +
                    "], and the buffer is " + std::string(typeName(buffer.type)) + " [" +
                    listText(buffer.shape) + "]");
}

Buffer readBuffer(const Field &field, const fs::path &folder) {
  field.allowOnly(
      {"name", "type", "shape", "file", "generate", "role", "tolerance", "expected", "variable"});
  Buffer buffer{.name = field["name"].text(), .variable = optionalText(field, "variable")};
  field["name"].require(isBufferName(buffer.name), "is not letters, digits and underscores");
  std::optional<Array> stored;
  if (std::optional<Field> file = optionalField(field, "file")) {
    field.require(!field.json.contains("generate"), "has both 'file' and 'generate'");
    stored = readArray(*file, folder);
    buffer.type = stored->type;
    buffer.shape = stored->shape;
  }
  if (!stored || field.json.contains("type")) {
    std::optional<ElementType> type = typeNamed(field["type"].text());
    field["type"].require(!!type, "is not one of i8 to i64, u8 to u64, f16, bf16, f32, f64");
    buffer.type = *type;
  }
  if (!stored || field.json.contains("shape"))
    buffer.shape = readSizes(field["shape"]);
  try {
    buffer.bytes();
  } catch (const InputError &error) {
    throw InputError(field.path + ": " + error.what());
  }
  if (stored) {
    requireFit(field["file"], *stored, buffer);
    buffer.initial = std::move(stored->contents);
  } else if (std::optional<Field> generator = optionalField(field, "generate")) {
    buffer.initial = readGenerator(*generator);
  }

  if (std::optional<Field> role = optionalField(field, "role"))
    buffer.role = static_cast<Buffer::Role>(readChoice(*role, roleNames));
  if (std::optional<Field> tolerance = optionalField(field, "tolerance"))
    buffer.tolerance = readTolerance(*tolerance);
  if (std::optional<Field> file = optionalField(field, "expected")) {
    Array expected = readArray(*file, folder);
    requireFit(*file, expected, buffer);
    buffer.expected = std::move(expected.contents);
  }
  field.require(buffer.role == Buffer::Role::Output || (!buffer.tolerance && !buffer.expected),
                R"(has a tolerance or expected contents without "role": "output")");
  return buffer;
}

Case readDocument(const json::Json &document, const fs::path &path) {
  Field root{document, ""};
  if (!document.contains("format") || document["format"] != caseFormatName)
    throw InputError(R"(it is not a case: it lacks "format": "resass-case")");
  if (uint32_t version = root["version"].number(); version != formatVersion)
    throw InputError("it has version " + std::to_string(version) + ", and this resass reads " +
                     std::to_string(formatVersion));
  root.allowOnly({"format", "version", "note", "kernel", "grid", "block", "dynamic_shared_bytes",
                  "parameters", "buffers"});
  Case launch{path.stem(), optionalText(root, "note"), optionalText(root, "kernel"),
              readExtent(root["grid"], {INT32_MAX, 65535, 65535}),
              readExtent(root["block"], {1024, 1024, 64})};
  root["block"].require(launch.block[0] * launch.block[1] * launch.block[2] <= 1024,
                        "has more than 1024 threads");
  if (std::optional<Field> shared = optionalField(root, "dynamic_shared_bytes")) {
    launch.dynamicSharedBytes = shared->number();
    shared->require(shared->number() <= 227 * 1024, "exceeds 227 KiB, the most that a block gets");
  }
  for (const Field &item : root["buffers"].items()) {
    Buffer buffer = readBuffer(item, path.parent_path());
    for (const Buffer &earlier : launch.buffers) {
      item.require(earlier.name != buffer.name, "repeats the name '" + buffer.name + "'");
      item.require(buffer.variable.empty() || earlier.variable != buffer.variable,
                   "repeats the variable '" + buffer.variable + "'");
    }
    launch.buffers.push_back(std::move(buffer));
  }
  for (const Field &item : root["parameters"].items())
    launch.parameters.push_back(readParameter(item, launch.buffers));
  return launch;
}

} // namespace

Case readCase(const std::string &path) {
  try {
    InputFile file(path);
    std::string_view text = asText(file.bytes());
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      throw InputError("it is in UTF-16; save it as UTF-8");
    return readDocument(json::parse(text), path);
  } catch (const InputError &error) {
    throw InputError(path + ": " + error.what());
  }
}

std::vector<std::string> casePaths(const std::string &path) {
  std::error_code error;
  if (!fs::is_directory(path, error))
    return {path};
  std::vector<std::string> paths;
  for (const fs::directory_entry &entry : fs::directory_iterator(path, error)) {
    // Editors leave hidden files, and a conversion may lie in the same folder.
    std::string name = entry.path().filename();
    if (name.ends_with(".json") && !name.starts_with('.') && !name.ends_with(".launch.json") &&
        !name.ends_with(".receipt.json"))
      paths.push_back(entry.path());
  }
  if (paths.empty())
    throw InputError(path + ": " + (error ? error.message() : "the folder holds no case"));
  std::ranges::sort(paths);
  return paths;
}

} // namespace resass::cases
