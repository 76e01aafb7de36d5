livebytes_library(perfetto USES export_common)
