livebytes_library(count USES plan binaries session)
