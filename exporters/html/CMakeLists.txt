add_subdirectory(page)
livebytes_library(html USES export_common)
target_include_directories(lb_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
