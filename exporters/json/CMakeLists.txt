livebytes_library(json USES export_common)
