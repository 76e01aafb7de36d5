livebytes_library(fuzz_targets USES cli)
target_compile_definitions(lb_fuzz_targets PUBLIC LIVEBYTES_TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")

if(LIVEBYTES_FUZZ)
  add_executable(fuzzer main.cpp)
  target_link_libraries(fuzzer PRIVATE lb_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
