# The server hands out the file formats, of which metrics are one, so the two libraries use each other.
livebytes_library(prometheus USES model exporters SYSTEM prometheus-cpp-core libmicrohttpd)
