livebytes_library(census USES python_heap symbols)
