#include "cli/slurm/hidden_nodes.hpp"
#include "cli/slurm/quirks.hpp"
#include "support.hpp"

namespace nodeslot {

TEST(Quirks, TheHetMiscountHoldsFromItsReleaseOn) {
  for (const char* version : {"22.05.8", "25.11.7", "26.02.1", "9.11.0"})
    EXPECT_FALSE(quirks_of(version).miscounts_het_jobs) << version;
  for (const char* version : {"26.05.0-0rc1", "26.11.2", "27.02.0", "100.05.1"})
    EXPECT_TRUE(quirks_of(version).miscounts_het_jobs) << version;
}

TEST(HiddenNodes, EachBlankGetsANameOfItsOwnPartitionsAndIsAskedForOnceAMinute) {
  Cluster listed;
  listed.nodes = {{"a"}, {"", false}, {"", false}, {"", false}, {"", false}};
  listed.partitions = {{.name = "all", .nodes = {0, 1, 2, 3}}, {.name = "one", .nodes = {1}}};
  HiddenNodes hidden;
  int asked = 0;
  const auto names_at = [&](int64_t now) {
    Cluster cluster = listed;
    hidden.fill_in(cluster, {{"a", "b", "c", "z"}, {"z"}}, now, [&](const std::string& name) {
      ++asked;
      return Node{name};
    });
    Strings names;
    for (const Node& node : cluster.nodes) names.push_back(node.up ? node.name : "down");
    return names;
  };
  EXPECT_THAT(names_at(100), ElementsAre("a", "z", "b", "c", "down"));
  EXPECT_THAT(names_at(159), ElementsAre("a", "z", "b", "c", "down"));
  EXPECT_EQ(asked, 3);
  names_at(160);
  EXPECT_EQ(asked, 6);
}

}  // namespace nodeslot
