livebytes_library(pprof USES export_common SYSTEM zlib)
