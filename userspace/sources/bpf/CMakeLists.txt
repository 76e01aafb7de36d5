livebytes_library(bpf_source USES follow)
