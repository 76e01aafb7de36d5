livebytes_library(census USES heaps symbols)
