livebytes_library(terminal USES export_common)
