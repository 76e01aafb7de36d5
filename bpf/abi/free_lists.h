// The queues of unused numbers that the probes draw from.
#pragma once

enum lb_free_list { LB_FREE_SLOTS, LB_FREE_SITES, LB_FREE_ROWS };

// How many numbers one run of `stock_free_list` adds at most. The verifier goes through each turn of its loop.
#define LB_STOCKED_AT_ONCE 128
