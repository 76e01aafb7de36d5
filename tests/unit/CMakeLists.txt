find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
livebytes_unity(unit_tests)
target_link_libraries(unit_tests PRIVATE lb_cli lb_fuzz_targets GTest::gmock GTest::gtest_main)
# Tests compile faster unoptimised. The code under test stays optimised.
target_compile_options(unit_tests PRIVATE -O0)
