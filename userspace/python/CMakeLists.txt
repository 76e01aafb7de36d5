livebytes_library(python USES machine_code model)
