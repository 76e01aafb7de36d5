// What a store asks of a client, and the client of it: a token, a tenant and a certificate authority.
#pragma once

#include "base/error.h"
#include "exporters/push/options.h"

namespace livebytes {

// Each is empty if it is not used.
struct StoreAccess {
  std::string user, token, tenant;
  std::string authorities;  // PEM
};

// No error quotes what a file holds.
Result<StoreAccess> read_access(const PushOptions& options);

}  // namespace livebytes
