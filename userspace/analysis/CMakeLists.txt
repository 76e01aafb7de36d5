livebytes_library(analysis USES verdicts)
