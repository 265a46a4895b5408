// The functions of Host.h. They pass on to the object that the worker gives the module.
/* global addToLibrary, Module, HEAPU8 */
addToLibrary({
  resass_host_read: (file, offset, into, size) =>
    Module["host"].read(file, offset, HEAPU8.subarray(into, into + size)),
  resass_host_decompress: (isZstd, stored, storedSize, into, size) =>
    Module["host"].decompress(
      isZstd !== 0,
      HEAPU8.subarray(stored, stored + storedSize),
      HEAPU8.subarray(into, into + size),
    ),
});
