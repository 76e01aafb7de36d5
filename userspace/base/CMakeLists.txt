livebytes_library(base SYSTEM fmt)
target_link_libraries(lb_base PUBLIC Threads::Threads)
