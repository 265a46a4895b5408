#include "support/InputFile.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace resass;

[[noreturn]] static void failToRead(int error) {
  throw InputError(std::string("can't read the file: ") + std::strerror(error));
}

InputFile::InputFile(const std::string &path) {
  int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    failToRead(errno);
  try {
    read(descriptor);
  } catch (...) {
    close(descriptor);
    throw;
  }
  close(descriptor);
  if (bytes().empty())
    throw InputError("the file is empty");
}

void InputFile::read(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0)
    failToRead(errno);
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    void *start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (start != MAP_FAILED) {
      mapping = Bytes(static_cast<const uint8_t *>(start), status.st_size);
      return;
    }
  }
  std::array<uint8_t, 1 << 16> chunk{};
  while (ssize_t count = ::read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      failToRead(errno);
    if (uint64_t{buffer.size()} + count > maxStreamBytes)
      throw InputError("the stream exceeds the limit of 4 GiB; pass a file instead");
    buffer.insert(buffer.end(), chunk.begin(), chunk.begin() + count);
  }
}

InputFile::~InputFile() {
  if (!mapping.empty())
    munmap(const_cast<uint8_t *>(mapping.data()), mapping.size());
}

void InputFile::releasePages() const {
  if (!mapping.empty())
    madvise(const_cast<uint8_t *>(mapping.data()), mapping.size(), MADV_DONTNEED);
}
