livebytes_library(count USES plan binaries inference session)
