livebytes_library(binaries USES process python symbols)
