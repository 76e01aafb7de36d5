livebytes_library(elf USES base SYSTEM libelf zlib liblzma libzstd)
