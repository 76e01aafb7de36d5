livebytes_library(golang USES elf)
