#include "runtime/exec/Recording.h"

#include "support/InputFile.h"
#include "support/JsonField.h"
#include "support/OutputFiles.h"

#include <unistd.h>

using namespace resass;
using namespace resass::exec;
using json::Json;

static constexpr std::string_view recordFormat = "resass-record";
static constexpr unsigned recordVersion = 1;

double RecordedKernel::seconds() const {
  double sum = 0;
  for (const auto &[shape, counts] : shapes)
    sum += counts.seconds();
  return sum;
}

uint64_t RecordedKernel::launches() const {
  uint64_t sum = 0;
  for (const auto &[shape, counts] : shapes)
    sum += counts.launches;
  return sum;
}

std::array<uint32_t, 3> RecordedKernel::usualBlock() const {
  std::map<std::array<uint32_t, 3>, uint64_t> uses{{{}, 0}};
  for (const auto &[shape, counts] : shapes)
    uses[shape.block] += counts.launches;
  return std::ranges::max_element(uses, {}, [](const auto &use) { return use.second; })->first;
}

static RecordedKernel readRecordedKernel(const json::Field &field) {
  RecordedKernel kernel{field["symbol"].text(), field.optionalText("code_sha256"),
                        field.optionalText("image_sha256"), field.optionalText("problem")};
  // It becomes part of a path.
  field.require(kernel.imageSha256.find_first_not_of("0123456789abcdef") == std::string::npos,
                "has an image_sha256 that is no hash");
  for (const json::Field &shape : field["shapes"].items())
    kernel.shapes[{shape["grid"].sizes(), shape["block"].sizes(), shape["shared_bytes"].number()}] =
        {shape["launches"].wideNumber(), shape["timed_launches"].wideNumber(),
         shape["timed_nanoseconds"].wideNumber()};
  return kernel;
}

Recording Recording::read(const std::string &folder) {
  std::string path = pathIn(folder);
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT)
    return {};
  return naming(path, [&] {
    Json document = json::parse(asText(InputFile(path).bytes()));
    json::Field root{document, ""};
    if (root.optionalText("format") != recordFormat)
      throw InputError("it is not a record of resass-exec");
    if (uint32_t version = root["version"].number(); version != recordVersion)
      throw InputError("it has version " + std::to_string(version) + ", and this resass reads " +
                       std::to_string(recordVersion));
    Recording recording;
    for (const json::Field &kernel : root["kernels"].items())
      recording.kernels.push_back(readRecordedKernel(kernel));
    return recording;
  });
}

static Json describeRecordedKernel(const RecordedKernel &kernel) {
  Json item{{"symbol", kernel.symbol}};
  if (!kernel.codeSha256.empty())
    item["code_sha256"] = kernel.codeSha256;
  if (kernel.imageSha256.empty())
    item["problem"] = kernel.problem;
  else
    item["image_sha256"] = kernel.imageSha256;
  item.update({{"launches", kernel.launches()}, {"seconds", kernel.seconds()}});
  item["shapes"] = Json::array();
  for (const auto &[shape, counts] : kernel.shapes)
    item["shapes"].push_back({{"grid", shape.grid},
                              {"block", shape.block},
                              {"shared_bytes", shape.sharedBytes},
                              {"launches", counts.launches},
                              {"timed_launches", counts.timed},
                              {"timed_nanoseconds", counts.nanoseconds}});
  return item;
}

void Recording::write(const std::string &folder) const {
  Json document{{"format", recordFormat}, {"version", recordVersion}, {"kernels", Json::array()}};
  for (const RecordedKernel &kernel : kernels)
    document["kernels"].push_back(describeRecordedKernel(kernel));
  std::string text = document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  writeFiles({{pathIn(folder), asBytes(text)}});
}

void Recording::add(const std::map<Label, Counts> &launches) {
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (size_t i = 0; i < kernels.size(); ++i)
    places.try_emplace({kernels[i].codeSha256, kernels[i].symbol}, i);
  for (const auto &[label, counts] : launches) {
    auto [place, isNew] = places.try_emplace({label.codeSha256, label.symbol}, kernels.size());
    if (isNew)
      kernels.push_back({label.symbol, label.codeSha256});
    RecordedKernel *kernel = &kernels[place->second];
    // The latest image is the one that is sure to be there.
    kernel->imageSha256 = label.imageSha256;
    kernel->problem = label.reason;
    kernel->shapes[label.shape] += counts;
  }
  std::ranges::stable_sort(kernels, std::greater(), [](const RecordedKernel &kernel) {
    return std::pair(kernel.seconds(), kernel.launches());
  });
}
