livebytes_library(aggregate USES kernel symbols)
