add_subdirectory(html)
add_subdirectory(prometheus)

find_package(nlohmann_json 3.9 REQUIRED)
livebytes_library(exporters USES model prometheus SYSTEM zlib)
target_link_libraries(lb_exporters PUBLIC nlohmann_json::nlohmann_json)
target_include_directories(lb_exporters PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/html)

add_subdirectory(http)
