#include "exporters/push/access.h"

#include "base/files.h"
#include "base/text.h"
#include "exporters/common/credentials.h"

namespace livebytes {

Result<StoreAccess> read_access(const PushOptions& options) {
  // The files are read again for each push, which a pipe would block for good.
  for (const std::string& path : {options.token_file, options.tenant_file, options.ca_file}) {
    if (!path.empty()) LB_TRY(open_regular_file(path));
  }
  StoreAccess access{.user = options.user};
  if (!options.token_file.empty()) access.token = LB_TRY(read_word_file(options.token_file, "token"));
  if (!options.tenant_file.empty()) access.tenant = LB_TRY(read_word_file(options.tenant_file, "tenant"));
  if (options.ca_file.empty()) return access;
  access.authorities = LB_TRY(read_pem(options.ca_file));
  if (!contains(access.authorities, "CERTIFICATE-----\n")) return Error(options.ca_file + " holds no PEM certificate");
  return access;
}

}  // namespace livebytes
