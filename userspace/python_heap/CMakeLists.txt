livebytes_library(python_heap USES heaps python)
