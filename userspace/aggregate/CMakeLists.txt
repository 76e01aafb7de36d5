livebytes_library(aggregate USES kernel process python symbols)
