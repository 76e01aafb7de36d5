livebytes_library(process USES model elf)
