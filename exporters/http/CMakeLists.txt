livebytes_library(http USES json pprof html prometheus SYSTEM libmicrohttpd)
