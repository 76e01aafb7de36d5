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

class StoredRows {
 public:
  static Result<StoredRows> open(const std::string& path);

  // Calls `use(key, row)` for each readable row in order; in a table of changes, only up to snapshot `last`.
  template <typename Row>
  void scan(Id last, auto&& use) {
    if (revision_ < revision_that_added<Row>()) return;
    std::vector<Column> columns;
    Row().columns([&](const char* name, const auto& /*field*/, Revision since = Revision::k1) {
      columns.push_back({name, since});
    });
    scan_table(Row::kTable, Row::kKeyed, columns, last, [&](const RowKey& key, sqlite3_stmt* statement) {
      Row row;
      int column = kKeyColumns;
      row.columns([&](const char* /*name*/, auto& field, Revision since = Revision::k1) {
        if (since <= revision_) load_value(statement, column, field);
        ++column;
      });
      use(key, row);
    });
  }

  [[nodiscard]] Revision revision() const { return revision_; }

  void warn_of_damage(const std::string& table);
  void warn_of_unknown(const std::string& what, const std::string& name);
  [[nodiscard]] const std::vector<Warning>& warnings() const { return warnings_; }

 private:
  static constexpr int kKeyColumns = 3;
  struct Column {
    const char* name;
    Revision since;
  };
  using RowUser = std::function<void(const RowKey&, sqlite3_stmt*)>;

  StoredRows(Database database, std::string path) : database_(std::move(database)), path_(std::move(path)) {}
  Status list_tables();
  void read_revision();
  Result<Statement> select(const std::string& table, Keyed keyed, const std::vector<Column>& columns);
  void scan_table(const std::string& table, Keyed keyed, const std::vector<Column>& columns, Id last,
                  const RowUser& use);
  void warn(Warning warning);

  Database database_;
  std::string path_;
  Revision revision_ = Revision::k1;
  std::set<std::string> tables_;
  std::vector<Warning> warnings_;
};

}  // namespace livebytes::recording
