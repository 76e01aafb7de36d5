livebytes_library(prometheus USES model SYSTEM prometheus-cpp-core)

# civetweb ships no pkg-config file.
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)
target_link_libraries(lb_prometheus PUBLIC ${CIVETWEB_LIBRARY})
