livebytes_library(csv USES export_common)
