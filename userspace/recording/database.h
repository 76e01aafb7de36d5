// An SQLite connection and its statements, as owning types.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace livebytes::recording {

struct Finalize {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

class Database {
 public:
  static Result<Database> open(const std::string& path, int flags);

  Status execute(const std::string& sql);
  Result<Statement> prepare(const std::string& sql);
  // The first column of each row.
  Result<std::vector<std::string>> texts(const std::string& sql);
  // The first column of the first row.
  Result<std::int64_t> number(const std::string& sql);

  [[nodiscard]] Error last_error() const { return Error(sqlite3_errmsg(handle_.get())); }
  [[nodiscard]] int last_code() const { return sqlite3_extended_errcode(handle_.get()); }

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };
  std::unique_ptr<sqlite3, Close> handle_;
};

std::string column_text(sqlite3_stmt* statement, int column);

}  // namespace livebytes::recording
