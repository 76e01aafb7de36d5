livebytes_library(push USES pprof)
# Only libcurl's header is needed here. The library is loaded when a push is asked for.
pkg_check_modules(libcurl REQUIRED QUIET libcurl)
target_include_directories(lb_push SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS})
target_link_libraries(lb_push PUBLIC ${CMAKE_DL_LIBS})
