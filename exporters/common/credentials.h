// Reads the files that hold a token, a certificate or a key.
#pragma once

#include <string>

#include "base/error.h"

namespace livebytes {

// The one line of the file. `what` names it in an error, as "token" does.
Result<std::string> read_word_file(const std::string& path, const std::string& what);
Result<std::string> read_pem(const std::string& path);

}  // namespace livebytes
