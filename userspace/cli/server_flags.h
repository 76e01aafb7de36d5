// The flags of the HTTP server, which trace and serve share.
#pragma once

#include "cli/flags.h"
#include "exporters/http/server.h"

namespace livebytes {

// An address that is already set is shown as the default.
FlagGroup server_flags(ServerOptions& options);
Status check_server(const ServerOptions& options);

}  // namespace livebytes
