livebytes_library(plan USES elf model SYSTEM capstone)
