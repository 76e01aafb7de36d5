livebytes_library(symbols USES elf model SYSTEM libdw)
find_library(IBERTY iberty REQUIRED)
target_link_libraries(lb_symbols PRIVATE ${IBERTY})
