livebytes_library(inference USES census verdicts)
