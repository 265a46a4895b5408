// What the worker does for the engine. Each returns whether it succeeded.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {
bool resass_host_read(uint32_t file, double offset, uint8_t *into, size_t size);
bool resass_host_decompress(bool isZstd, const uint8_t *stored, size_t storedSize, uint8_t *into,
                            size_t size);
}
