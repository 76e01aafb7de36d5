#include "inference/live_objects.h"

namespace livebytes {

LiveObjects find_live_objects(const BirthLister& births, BlockLookup& blocks, Duration least_age) {
  LiveObjects found;
  // If the table cannot be read, the snapshot says so itself.
  (void)births([&](const Birth& birth) {
    const Duration age = blocks.began() - birth.time;
    const auto object = age >= least_age ? blocks.claim_object(birth.address, birth.type_tag) : std::nullopt;
    if (!object) return;
    LiveObjects::Sum& sum = found.by_stack[birth.stack];
    sum.bytes += birth.weight * static_cast<double>(object->requested_bytes);
    sum.count += birth.weight * object->blocks;
    sum.age = std::max(sum.age, age);
    found.explained_bytes += birth.weight * static_cast<double>(object->bytes);
  });
  return found;
}

}  // namespace livebytes
