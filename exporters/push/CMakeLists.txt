livebytes_library(push USES pprof)
# Only libcurl's header is needed here. The library is loaded when a push is asked for.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
target_include_directories(lb_push SYSTEM PRIVATE ${CURL_HEADERS})
target_link_libraries(lb_push PUBLIC ${CMAKE_DL_LIBS})
