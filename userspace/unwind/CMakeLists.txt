livebytes_library(unwind USES golang)
