// SHA-256 (FIPS 180-4) in OpenSSL's place. Loading libcrypto would make it the program's too, with
// our version and our certificate paths.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <openssl/sha.h>

namespace {

/// The first 32 bits of the fractions of the first primes' roots of some degree.
template <size_t Count>
consteval std::array<uint32_t, Count> rootFractions(unsigned degree) {
  using Wide = unsigned __int128;
  std::array<uint32_t, Count> fractions{};
  for (unsigned number = 2, found = 0; found < Count; ++number) {
    unsigned divisor = 2;
    while (number % divisor)
      ++divisor;
    if (divisor < number)
      continue;
    Wide root = 0;
    for (Wide bit = Wide{1} << 36; bit; bit >>= 1) {
      Wide tried = root | bit;
      if (tried * tried * (degree == 3 ? tried : 1) <= Wide{number} << 32 * degree)
        root = tried;
    }
    fractions[found++] = static_cast<uint32_t>(root);
  }
  return fractions;
}

constexpr size_t shaBlockBytes = 64;

void absorbBlock(std::array<uint32_t, 8> &state, const unsigned char *block) {
  using std::rotr;
  static constexpr auto constants = rootFractions<64>(3);
  std::array<uint32_t, 64> words;
  std::memcpy(words.data(), block, shaBlockBytes);
  for (size_t i = 0; i < 16; ++i)
    words[i] = __builtin_bswap32(words[i]);
  for (size_t i = 16; i < 64; ++i) {
    uint32_t far = words[i - 15], near = words[i - 2];
    words[i] = words[i - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ far >> 3) + words[i - 7] +
               (rotr(near, 17) ^ rotr(near, 19) ^ near >> 10);
  }
  std::array<uint32_t, 8> working = state;
  for (size_t i = 0; i < 64; ++i) {
    auto [a, b, c, d, e, f, g, h] = working;
    uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                     constants[i] + words[i];
    uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < 8; ++i)
    state[i] += working[i];
}

} // namespace

unsigned char *SHA256(const unsigned char *bytes, size_t size, unsigned char *digest) {
  std::array<uint32_t, 8> state = rootFractions<8>(2);
  size_t rest = size % shaBlockBytes;
  for (size_t at = 0; at < size - rest; at += shaBlockBytes)
    absorbBlock(state, bytes + at);

  std::array<unsigned char, 2 * shaBlockBytes> tail{};
  std::copy_n(bytes + size - rest, rest, tail.begin());
  tail[rest] = 0x80;
  uint64_t bits = __builtin_bswap64(8 * size);
  size_t tailBytes = rest + sizeof bits < shaBlockBytes ? shaBlockBytes : tail.size();
  std::memcpy(&tail[tailBytes - sizeof bits], &bits, sizeof bits);
  for (size_t at = 0; at < tailBytes; at += shaBlockBytes)
    absorbBlock(state, &tail[at]);

  for (uint32_t &word : state)
    word = __builtin_bswap32(word);
  return static_cast<unsigned char *>(std::memcpy(digest, state.data(), sizeof state));
}
