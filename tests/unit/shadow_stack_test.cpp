// Reading whether a process has a shadow stack. The lines are as the kernel's source prints them.
#include "process/shadow_stack.h"

#include <gtest/gtest.h>

namespace livebytes::test {
namespace {

TEST(ShadowStack, IsShownOnlyByTheLineOfFeaturesThatAreOn) {
  EXPECT_TRUE(shows_shadow_stack("Name:\tserver\nx86_Thread_features:\tshstk wrss \nx86_Thread_features_locked:\t\n"));
  EXPECT_FALSE(shows_shadow_stack("x86_Thread_features:\t\nx86_Thread_features_locked:\tshstk wrss \n"));
  EXPECT_FALSE(shows_shadow_stack("Name:\tshstk\n"));
}

}  // namespace
}  // namespace livebytes::test
