// One changed digit can leave a document valid and make its launches wrong, hence a checksum.
#pragma once

#include "support/Bytes.h"
#include "support/JsonField.h"
#include "support/Sha256.h"

namespace resass::sidecar {

inline std::string checksumOf(json::Json document) {
  document.erase("checksum");
  return sha256(asBytes(document.dump()));
}

inline void verifyChecksum(const json::Field &document) {
  if (document["checksum"].text() != checksumOf(document.json))
    throw InputError("its checksum is wrong: it was damaged or edited");
}

} // namespace resass::sidecar
