livebytes_library(elf USES base SYSTEM libelf zlib)
