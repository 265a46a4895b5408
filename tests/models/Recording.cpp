#include "tests/models/Recording.h"

#include "support/InputFile.h"
#include "support/OutputFiles.h"

#include <algorithm>
#include <sstream>

namespace resass::probe {

constexpr std::string_view sampleMagic = "resass model sample 1, ";
constexpr std::string_view recordingMagic = "resass model recording 1, ";

Sample Sample::read(const std::string &path) {
  std::istringstream text{std::string(asText(InputFile(path).bytes()))};
  std::string line;
  if (!std::getline(text, line) || !line.starts_with(sampleMagic))
    throw InputError(path + " is no model sample of version 1");
  Sample sample{line.substr(sampleMagic.size())};
  while (std::getline(text, line)) {
    Entry &entry = sample.entries.emplace_back();
    std::istringstream fields(line.substr(0, line.find(';')));
    char corpus = 0, modelled = 0;
    if (!(fields >> std::hex >> entry.word.high >> entry.word.low >> corpus >> modelled))
      throw InputError(path + ":" + std::to_string(sample.entries.size() + 1) + " is malformed");
    entry.isInCorpus = corpus == 'c', entry.isModelled = modelled == 'm';
    for (uint32_t result = 0; fields >> result;)
      entry.results.push_back(result);
  }
  return sample;
}

void Sample::write(const std::string &path) const {
  std::ostringstream text;
  text << sampleMagic << gpu << '\n' << std::hex;
  for (const Entry &entry : entries) {
    text << entry.word.high << ' ' << entry.word.low << ' ' << (entry.isInCorpus ? 'c' : '-')
         << (entry.isModelled ? 'm' : '-');
    for (uint32_t result : entry.results)
      text << ' ' << result;
    text << "; " << Probe(entry.word).text << '\n';
  }
  writeFiles({{path, asBytes(text.view())}});
}

Recording Recording::read(const std::string &path) {
  InputFile file(path);
  Recording recording;
  for (Bytes rest = file.bytes(); !rest.empty();) {
    std::string_view text = asText(rest);
    size_t size = 0;
    if (text.starts_with(recordingMagic)) {
      size = text.find('\n');
      recording.gpu = text.substr(0, size++).substr(recordingMagic.size());
    }
    if (recording.gpu.empty() || (text.starts_with(recordingMagic) && !size))
      throw InputError(path + " is no model recording of version 1");
    if (!size) {
      size_t start = sizeof(isa::Word) + 4, count = load<uint32_t>(rest, start - 4, "a count");
      Bytes words = slice(rest, start, 4 * count, "a probe's results");
      std::vector<uint32_t> &results = recording.results[load<isa::Word>(rest, 0, "a probe")];
      results.resize(count);
      std::ranges::copy(words, reinterpret_cast<uint8_t *>(results.data()));
      size = start + words.size();
    }
    rest = rest.subspan(size);
  }
  return recording;
}

std::string Recording::header(std::string_view gpu) {
  return std::string(recordingMagic).append(gpu) + '\n';
}

std::string Recording::entry(isa::Word word, std::span<const uint32_t> results) {
  uint32_t count = results.size();
  return std::string(reinterpret_cast<const char *>(&word), sizeof(word))
      .append(reinterpret_cast<const char *>(&count), sizeof(count))
      .append(reinterpret_cast<const char *>(results.data()), results.size_bytes());
}

uint32_t digest(std::span<const uint32_t> results) {
  uint64_t state = results.size();
  for (uint32_t result : results) {
    state = (state ^ result) * 0x9e3779b97f4a7c15;
    state ^= state >> 29;
  }
  return state * 0xbf58476d1ce4e5b9 >> 32;
}

} // namespace resass::probe
