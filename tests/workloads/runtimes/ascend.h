// The lower layers of the Ascend stand-ins, each a library of its own: acl calls rt, which calls hal.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../workload.h"

enum { kDeviceMemory = 1 << 10, kHostMemory = 2 << 10 };

int halMemAlloc(void** out, unsigned long long size, unsigned long long flags);
int halMemFree(void* block);
int stand_in_status(void);

int rtMalloc(void** out, uint64_t size, uint32_t type, uint16_t module);
int rtMallocCached(void** out, uint64_t size, uint32_t type, uint16_t module);
int rtFree(void* block);
