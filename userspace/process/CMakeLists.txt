livebytes_library(process USES base)
