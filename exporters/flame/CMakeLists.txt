livebytes_library(flame USES export_common)
