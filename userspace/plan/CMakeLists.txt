livebytes_library(plan USES unwind model SYSTEM capstone)
