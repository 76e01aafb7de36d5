livebytes_library(prometheus USES export_common SYSTEM prometheus-cpp-core)
