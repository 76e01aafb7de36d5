#include "sources/census/census_tables.h"

namespace livebytes {

void add_census(const Census& census, ProcessId id, SnapshotBuilder& builder) {
  Process& process = builder.processes().at(id);
  process.allocator = census.allocator;
  process.warnings.insert(process.warnings.end(), census.warnings.begin(), census.warnings.end());
  std::map<View, Table> tables{{View::kObjects, {View::kObjects, id}}};
  for (Stack row : census.rows) {
    // Processes of one program have the same rows.
    row.id = StackId{static_cast<std::uint64_t>(row.id) + static_cast<std::uint64_t>(id) * 0xff51afd7ed558ccd};
    tables.try_emplace(row.view, Table{row.view, id}).first->second.rows.push_back(std::move(row));
  }
  for (auto& [view, table] : tables) builder.add(std::move(table));
  for (Finding finding : census.findings) {
    finding.owner = id;
    builder.add(std::move(finding));
  }
}

}  // namespace livebytes
