// Reads the files that hold a token, a certificate or a key.
#pragma once

#include <string>

#include "base/error.h"

namespace livebytes {

Result<std::string> read_token(const std::string& path);
Result<std::string> read_pem(const std::string& path);

}  // namespace livebytes
