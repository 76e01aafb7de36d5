livebytes_library(aggregate USES kernel python symbols)
