// The rows of a recording that may be damaged, newer than this program, or no recording at all.
#pragma once

#include <set>

#include "recording/values.h"

namespace livebytes::recording {

struct RowKey {
  Id snapshot = 0;
  Id id = 0;
  bool gone = false;
};

class Source {
 public:
  static Result<Source> open(const std::string& path);

  // Calls `use(key, row)` for each readable row in order; in a table of changes, only up to snapshot `last`.
  template <typename Row>
  void scan(Id last, auto&& use) {
    std::vector<std::string> names;
    Row().columns([&](const char* name, const auto& /*field*/) { names.emplace_back(name); });
    scan_table(Row::kTable, Row::kKeyed, names, last, [&](const RowKey& key, sqlite3_stmt* statement) {
      Row row;
      int column = kKeyColumns;
      row.columns([&](const char* /*name*/, auto& field) { load_value(statement, column++, field); });
      use(key, row);
    });
  }

  void warn_of_damage(const std::string& table);
  void warn_of_unknown(const std::string& what, const std::string& name);
  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  static constexpr int kKeyColumns = 3;
  using RowUser = std::function<void(const RowKey&, sqlite3_stmt*)>;

  Source(Database database, std::string path) : database_(std::move(database)), path_(std::move(path)) {}
  Status list_tables();
  Result<Statement> select(const std::string& table, Keyed keyed, const std::vector<std::string>& columns);
  void scan_table(const std::string& table, Keyed keyed, const std::vector<std::string>& columns, Id last,
                  const RowUser& use);
  void warn(Warning warning);

  Database database_;
  std::string path_;
  std::set<std::string> tables_;
  std::vector<Warning> warnings_;
};

}  // namespace livebytes::recording
