// Names the objects that hold much, as a programmer would write them: `app.CACHE`, `Trainer.history`.
// It follows attributes and stops at containers, whose keys are data.
#pragma once

#include <deque>
#include <unordered_set>

#include "python_heap/frames.h"
#include "python_heap/module_objects.h"

namespace livebytes {

struct Holder {
  std::uint64_t object = 0;
  std::string name;
  bool is_users = true;  // it is a variable of no library
};

class HolderNames {
 public:
  struct Tests {
    std::function<bool(std::uint64_t object, bool is_users)> holds_much;
    std::function<bool(std::uint64_t text)> is_in_code;  // some code object has this str among its names
  };

  HolderNames(ObjectReader& reader, FrameReader& frames, Tests tests)
      : reader_(reader), frames_(frames), tests_(std::move(tests)) {}

  // No object is named twice, in one call or in several.
  std::vector<Holder> name_globals(std::span<const ModuleObject> modules);
  std::vector<Holder> name_local(Holder local);

 private:
  struct Step {
    Holder holder;
    int depth = 0;
    // Else the name is a local variable's, which says less of an instance than its class does.
    bool is_lasting = true;
    const PythonType* owner = nullptr;
  };

  [[nodiscard]] bool is_wanted(const Step& from, std::uint64_t object) const;
  void add(const Step& from, std::uint64_t object, const std::string& attribute);
  void add_entries(const Step& from, std::span<const Entry> entries);
  void add_slots(const Step& from, const PythonType& type);
  void add_parts_of_function(const Step& from);
  void look_into(Step step, const PythonType& type);
  std::vector<Holder> follow();

  ObjectReader& reader_;
  FrameReader& frames_;
  Tests tests_;
  std::unordered_set<std::uint64_t> seen_;
  std::deque<Step> open_;
};

}  // namespace livebytes
