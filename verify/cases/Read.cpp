// Reads case files. People write them, so each error says where it is.

#include "support/InputFile.h"
#include "verify/cases/ReadParameter.h"
#include "verify/cases/Spelling.h"

#include <filesystem>

namespace resass::cases {
namespace {

using json::Field;
namespace fs = std::filesystem;

double readReal(const Field &object, std::string_view key, double otherwise) {
  std::optional<Field> field = object.find(key);
  if (!field)
    return otherwise;
  field->require(field->json.is_number(), "is not a number");
  return field->json.get<double>();
}

/// A lone number stands for a list of one.
Shape readSizes(const Field &field) {
  Shape sizes;
  for (const Field &item : field.json.is_array() ? field.items() : std::vector{field})
    sizes.push_back(item.wideNumber());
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
    generator.seed = field["seed"].wideNumber();
  field.require(generator.kind != Generator::Kind::Uniform || generator.first < generator.second,
                "does not have 'low' below 'high'");
  return generator;
}

Tolerance readTolerance(const Field &field) {
  field.allowOnly({"absolute", "relative", "finite_only"});
  Tolerance tolerance{readReal(field, "absolute", 0), readReal(field, "relative", 0)};
  if (std::optional<Field> flag = field.find("finite_only"))
    tolerance.isFiniteOnly = flag->flag();
  field.require(tolerance.absolute >= 0 && tolerance.relative >= 0, "is negative");
  return tolerance;
}

Array readArray(const Field &field, const fs::path &folder) {
  std::string path = folder / field.text();
  return naming(field.path + ": " + path, [&] { return fromNpy(InputFile(path).bytes()); });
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
  Buffer buffer{.name = field["name"].text(), .variable = field.optionalText("variable")};
  field["name"].require(isBufferName(buffer.name), "is not letters, digits and underscores");
  std::optional<Array> stored;
  if (std::optional<Field> file = field.find("file")) {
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
  naming(field.path, [&] { return buffer.bytes(); });
  if (stored) {
    requireFit(field["file"], *stored, buffer);
    buffer.initial = std::move(stored->contents);
  } else if (std::optional<Field> generator = field.find("generate")) {
    buffer.initial = readGenerator(*generator);
  }

  if (std::optional<Field> role = field.find("role"))
    buffer.role = static_cast<Buffer::Role>(readChoice(*role, roleNames));
  if (std::optional<Field> tolerance = field.find("tolerance"))
    buffer.tolerance = readTolerance(*tolerance);
  if (std::optional<Field> file = field.find("expected")) {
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
  Case launch{path.stem(), root.optionalText("note"), root.optionalText("kernel"),
              readExtent(root["grid"], {INT32_MAX, 65535, 65535}),
              readExtent(root["block"], {1024, 1024, 64})};
  root["block"].require(launch.block[0] * launch.block[1] * launch.block[2] <= 1024,
                        "has more than 1024 threads");
  if (std::optional<Field> shared = root.find("dynamic_shared_bytes")) {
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
  return naming(path, [&] {
    InputFile file(path);
    std::string_view text = asText(file.bytes());
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
      throw InputError("it is in UTF-16; save it as UTF-8");
    return readDocument(json::parse(text), path);
  });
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
