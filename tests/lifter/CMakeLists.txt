resass_unit_test(lifter-tests
  SOURCES ContainerTest.cpp FlowTest.cpp InterruptionTest.cpp OutputFilesTest.cpp
  LINK resass-flow ${RESASS_LZ4} ${RESASS_ZSTD})
target_compile_options(lifter-tests PRIVATE -O0)
