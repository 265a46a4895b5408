// One of the two files that `resass diff` compares.
#pragma once

#include "diff/Build.h"
#include "tools/resass/Input.h"

namespace resass::cli {

class FileBuild : public diff::Build {
public:
  /// Lists what the query's architecture and image allow. Either of them leaves out PTX.
  FileBuild(Input &input, const Query &query);

  /// The symbol of the query's kernel, if it has one.
  std::string chosenName;

protected:
  std::shared_ptr<const LoadedImage> readImage(unsigned, unsigned number) override;
  std::string readPtx(unsigned, unsigned number) override;

private:
  void list(const std::string &path, const Query &query);

  std::optional<InputFile> file;
  std::map<std::pair<CodeKind, unsigned>, Image> images;
};

} // namespace resass::cli
