livebytes_library(plan USES machine_code process)
