#include "port/Wheel.h"

#include "port/Packages.h"
#include "port/Zip.h"
#include "support/Sha256.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"

#include <map>
#include <set>

using namespace resass;
using namespace resass::port;

/// The second and third field of a line of RECORD. The hash is in unpadded base64 for URLs.
static std::string recordFields(Bytes contents) {
  std::string hash = llvm::encodeBase64(llvm::fromHex(sha256(contents)));
  std::erase(hash, '=');
  std::ranges::replace(hash, '+', '-');
  std::ranges::replace(hash, '/', '_');
  return "sha256=" + hash + "," + std::to_string(contents.size());
}

/// A path in RECORD is quoted if it has a comma or a quote, and may be otherwise.
static std::string unquote(llvm::StringRef field) {
  if (!field.consume_front("\"") || !field.consume_back("\""))
    return field.str();
  std::string path;
  for (size_t i = 0; i < field.size(); i += field[i] == '"' ? 2 : 1)
    path += field[i];
  return path;
}

static Blob updateRecord(llvm::StringRef old, const std::map<std::string, Blob> &changed) {
  std::string text;
  while (!old.empty()) {
    llvm::StringRef line = old.take_front(old.split('\n').first.size() + 1);
    old = old.drop_front(line.size());
    llvm::StringRef fields = line.rtrim("\r\n"), path = fields.rsplit(',').first.rsplit(',').first;
    if (auto found = changed.find(unquote(path)); found != changed.end())
      text += (path + "," + recordFields(found->second) + line.drop_front(fields.size())).str();
    else
      text += line;
  }
  return {text.begin(), text.end()};
}

static bool isRecord(llvm::StringRef name) {
  return name.consume_back(".dist-info/RECORD") && !name.contains('/');
}

std::optional<Blob> port::visitCode(Bytes file, const CodeVisitor &visit) {
  constexpr const char *refusal = "of all packages, only a wheel can be written; unpack this one";
  if (isPackage(file) && !isZip(file))
    throw InputError(refusal);
  if (!isZip(file))
    return visit("", file, Modules(file));
  std::map<std::string, Blob> changed;
  std::set<std::string> names;
  bool hasCode = false;
  PackageBudget reading, writing;
  forEachMember(file, reading, [&](const ZipMember &member) {
    if (!names.insert(member.name).second)
      throw InputError("two members have this name");
    if (member.name.starts_with("pkg-") && member.name.ends_with(".tar.zst"))
      throw InputError(refusal);
    if (!holdsCode(member.contents))
      return;
    hasCode = true;
    if (std::optional fresh = visit(member.name, member.contents, Modules(member.contents)))
      changed[member.name] = std::move(*fresh);
  });
  if (!hasCode)
    throw InputError("the file holds no CUDA code");
  if (changed.empty())
    return std::nullopt;

  ZipWriter writer;
  forEachMember(file, writing, [&](const ZipMember &member) {
    if (auto found = changed.find(member.name); found != changed.end())
      writer.add(member, found->second);
    else if (isRecord(member.name))
      writer.add(member, updateRecord(asText(member.contents), changed));
    else
      writer.add(member, member.contents);
  });
  return writer.finish();
}
