livebytes_library(machine_code USES unwind SYSTEM capstone)
