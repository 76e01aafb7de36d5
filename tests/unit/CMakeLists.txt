find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE lb_http lb_fuzz_targets GTest::gmock GTest::gtest_main)
# Tests compile faster unoptimised. The code under test stays optimised.
target_compile_options(unit_tests PRIVATE -O0)

# Every library but those that drive a real kernel.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR}/userspace/*)
list(REMOVE_ITEM folders cli tracing)
foreach(folder IN LISTS folders)
  if(TARGET lb_${folder})
    target_link_libraries(unit_tests PRIVATE lb_${folder})
  endif()
endforeach()
