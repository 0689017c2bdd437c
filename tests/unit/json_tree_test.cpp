#include "common/policy/json_tree.hpp"

#include "support.hpp"

namespace nodeslot {

TEST(JsonTree, ReadsOnlyWholeJsonOfASaneDepth) {
  const auto nested = [](size_t depth, const std::string& value) {
    return std::string(depth, '[') + value + std::string(depth, ']');
  };
  EXPECT_TRUE(JsonTree().read(nested(255, "{},[]")));
  EXPECT_TRUE(JsonTree().read(nested(256, R"("\\","\"[{")")));
  EXPECT_FALSE(JsonTree().read(nested(256, "{}")));
  EXPECT_FALSE(JsonTree().read(nested(1'000'000, "")));
  for (const char* bad : {"", "{", "{} {}", "[1e999]"}) EXPECT_FALSE(JsonTree().read(bad)) << bad;
}

}  // namespace nodeslot
