livebytes_library(prometheus USES model SYSTEM prometheus-cpp-core)
