#include "runtime/sidecar/Arguments.h"

#include "runtime/sidecar/Checksum.h"
#include "runtime/sidecar/ExprText.h"

namespace resass::sidecar {
namespace {

constexpr std::array<std::string_view, 6> argumentKinds{"integer", "real",     "stride",
                                                        "tensor",  "integers", "reals"};
constexpr std::array<std::string_view, 4> viewRoles{"query", "key", "value", "output"};
constexpr std::array<std::string_view, 4> viewTypes{"f16", "bf16", "f32", "f64"};
constexpr std::string_view integerType = "integer";
constexpr size_t firstViewType = static_cast<size_t>(ElementType::F16);

size_t indexOfName(const json::Field &field, std::span<const std::string_view> names) {
  auto found = std::ranges::find(names, field.text());
  field.require(found != names.end(), "has an unknown value");
  return found - names.begin();
}

std::vector<Expr> rootsOf(const Arguments &arguments) {
  std::vector<Expr> roots{arguments.firstKey, arguments.endKey};
  for (const Word &word : arguments.words)
    roots.insert(roots.end(), {word.address, word.enabled, word.otherwise});
  for (const View &view : arguments.views)
    roots.insert(roots.end(), {view.start, view.stride, view.rows, view.columns, view.leastIndex});
  return roots;
}

Argument readArgument(const json::Field &field, uint32_t paramBytes) {
  Argument argument{field["offset"].number(), field["bytes"].number(),
                    static_cast<Argument::Kind>(indexOfName(field["kind"], argumentKinds))};
  field.require(uint64_t{argument.offset} + argument.bytes <= paramBytes + 3,
                "lies outside the parameters");
  if (auto perScale = field.find("per_scale"))
    argument.perScale = std::strtod(perScale->text().c_str(), nullptr);
  argument.isElementWise = field.find("element_wise") && field["element_wise"].flag();
  return argument;
}

Arguments readArguments(const json::Field &root, uint32_t paramBytes) {
  verifyChecksum(root);
  Arguments arguments{.paramBytes = root["param_bytes"].number(),
                      .block = root["block"].sizes(),
                      .rowAxis = root["row_axis"].number(),
                      .blockRows = root["block_rows"].number()};
  root.require(arguments.paramBytes == paramBytes && arguments.rowAxis < 3,
               "describes another kernel");
  ExprParser parser(arguments.exprs);
  for (const json::Field &definition : root["values"].items())
    parser.define(definition.text());
  auto expr = [&](const json::Field &field) { return parser.parse(field.text()); };
  for (const json::Field &field : root["parameters"].items())
    arguments.parameters.push_back(readArgument(field, paramBytes));
  for (const json::Field &word : root["words"].items())
    arguments.words.push_back(
        {expr(word["address"]), expr(word["enabled"]), expr(word["otherwise"])});
  arguments.firstKey = expr(root["first_key"]);
  arguments.endKey = expr(root["end_key"]);
  for (const json::Field &view : root["views"].items()) {
    arguments.views.push_back(
        {static_cast<View::Role>(indexOfName(view["role"], viewRoles)),
         static_cast<ElementType>(firstViewType + indexOfName(view["type"], viewTypes)),
         view["pointer"].number(), view["width"].number(), expr(view["start"]),
         expr(view["stride"]), expr(view["rows"]), expr(view["columns"]),
         expr(view["least_index"])});
    view.require(arguments.views.back().pointer + sizeof(uint64_t) <= paramBytes,
                 "has no pointer among the parameters");
  }
  return arguments;
}

Outputs readOutputs(const json::Field &root, uint32_t paramBytes) {
  verifyChecksum(root);
  Outputs outputs{.hasBf16 = root["has_bf16"].flag()};
  for (const json::Field &pointer : root["pointers"].items()) {
    uint32_t offset = pointer["offset"].number();
    pointer.require(offset + sizeof(uint64_t) <= paramBytes, "lies outside the parameters");
    outputs.types[offset] =
        pointer["type"].text() == integerType
            ? ElementType::U8
            : static_cast<ElementType>(firstViewType + indexOfName(pointer["type"], viewTypes));
  }
  return outputs;
}

template <typename Value>
std::optional<Value> readField(std::string_view receipt, const Sidecar &sidecar, const char *name,
                               Value (*read)(const json::Field &, uint32_t)) {
  json::Json document = json::parse(receipt);
  json::Field root{document, ""};
  if (root["format"].text() != "resass-receipt" || root["version"].number() != 1)
    throw InputError("it is not a resass receipt of version 1");
  if (root["output"]["cubin_sha256"].text() != sidecar.cubinSha256 ||
      root["input"]["code_sha256"].text() != sidecar.original.codeSha256)
    throw InputError("it was written for another conversion");
  std::optional<json::Field> field = root.find(name);
  if (!field || field->json.is_null())
    return std::nullopt;
  return read(*field, sidecar.original.paramBytes);
}

} // namespace

std::string toJson(const Arguments &arguments) {
  using json::Json;
  ExprPrinter printer(arguments.exprs, rootsOf(arguments));
  Json parameters = Json::array(), words = Json::array(), views = Json::array();
  for (const Argument &argument : arguments.parameters) {
    parameters.push_back({{"offset", argument.offset},
                          {"bytes", argument.bytes},
                          {"kind", argumentKinds.at(static_cast<size_t>(argument.kind))}});
    // As text, because libraries print floats differently, and the checksum is of the print.
    if (argument.perScale)
      parameters.back()["per_scale"] = Json(*argument.perScale).dump();
    if (argument.isElementWise)
      parameters.back()["element_wise"] = true;
  }
  for (const Word &word : arguments.words)
    words.push_back({{"address", printer.print(word.address)},
                     {"enabled", printer.print(word.enabled)},
                     {"otherwise", printer.print(word.otherwise)}});
  for (const View &view : arguments.views)
    views.push_back({{"role", viewRoles.at(static_cast<size_t>(view.role))},
                     {"type", viewTypes.at(static_cast<size_t>(view.type) - firstViewType)},
                     {"pointer", view.pointer},
                     {"width", view.width},
                     {"start", printer.print(view.start)},
                     {"stride", printer.print(view.stride)},
                     {"rows", printer.print(view.rows)},
                     {"columns", printer.print(view.columns)},
                     {"least_index", printer.print(view.leastIndex)}});
  std::string firstKey = printer.print(arguments.firstKey);
  std::string endKey = printer.print(arguments.endKey);
  Json document{{"param_bytes", arguments.paramBytes},
                {"block", arguments.block},
                {"row_axis", arguments.rowAxis},
                {"block_rows", arguments.blockRows},
                {"parameters", parameters},
                {"values", printer.definitions()},
                {"words", words},
                {"first_key", firstKey},
                {"end_key", endKey},
                {"views", views}};
  std::string checksum = checksumOf(document);
  document["checksum"] = checksum;
  return document.dump();
}

std::string toJson(const Outputs &outputs) {
  using json::Json;
  Json pointers = Json::array();
  for (auto [offset, type] : outputs.types)
    pointers.push_back({{"offset", offset},
                        {"type", type == ElementType::U8
                                     ? integerType
                                     : viewTypes.at(static_cast<size_t>(type) - firstViewType)}});
  Json document{{"pointers", pointers}, {"has_bf16", outputs.hasBf16}};
  std::string checksum = checksumOf(document);
  document["checksum"] = checksum;
  return document.dump();
}

std::optional<Arguments> argumentsInReceipt(std::string_view receipt, const Sidecar &sidecar) {
  return readField(receipt, sidecar, "arguments", readArguments);
}

std::optional<Outputs> outputsInReceipt(std::string_view receipt, const Sidecar &sidecar) {
  return readField(receipt, sidecar, "outputs", readOutputs);
}

} // namespace resass::sidecar
