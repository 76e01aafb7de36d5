livebytes_library(unwind USES elf)
