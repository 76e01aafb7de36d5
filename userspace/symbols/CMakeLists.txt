livebytes_library(symbols USES golang model SYSTEM libdw)
find_library(IBERTY iberty REQUIRED)
# The part of bcc that needs no LLVM.
find_library(BCC_LOADER libbcc-loader-static.a REQUIRED)
target_link_libraries(lb_symbols PRIVATE ${IBERTY} ${BCC_LOADER} PkgConfig::libelf)
