livebytes_library(http USES exporters SYSTEM libmicrohttpd)
