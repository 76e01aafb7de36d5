#include "recording/database.h"

namespace livebytes::recording {

Result<Database> Database::open(const std::string& path, int flags) {
  constexpr int kLongestRow = 4 << 20;
  constexpr int kLockWaitMilliseconds = 3000;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.handle_.reset(handle);
  if (code != SQLITE_OK) return database.last_error();
  sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, kLongestRow);
  sqlite3_busy_timeout(handle, kLockWaitMilliseconds);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  return database;
}

Status Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return last_error();
  return {};
}

Result<Statement> Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) return last_error();
  return Statement(statement);
}

Result<std::vector<std::string>> Database::texts(const std::string& sql) {
  const Statement statement = LB_TRY(prepare(sql));
  std::vector<std::string> found;
  int code = 0;
  while ((code = sqlite3_step(statement.get())) == SQLITE_ROW) found.push_back(column_text(statement.get(), 0));
  if (code != SQLITE_DONE) return last_error();
  return found;
}

Result<std::int64_t> Database::number(const std::string& sql) {
  const Statement statement = LB_TRY(prepare(sql));
  if (sqlite3_step(statement.get()) != SQLITE_ROW) return last_error();
  return std::int64_t{sqlite3_column_int64(statement.get(), 0)};
}

std::string column_text(sqlite3_stmt* statement, int column) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement, column));
}

}  // namespace livebytes::recording
