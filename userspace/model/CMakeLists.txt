livebytes_library(model USES base)
