livebytes_library(heaps USES process)
