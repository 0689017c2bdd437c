#include "support.hpp"

namespace nodeslot {

TEST(Claims, TheCountComesFromTheFirstVariableThatIsSet) {
  EXPECT_EQ(in_workflow({{"NODESLOT_NODE_COUNT", "2"}, {"NODE_COUNT", "3"}}).node_count, 2);
  EXPECT_EQ(in_workflow({{"NODESLOT_NODE_COUNT", " "}, {"NODE_COUNT", " 3\n"}}).node_count, 3);
  EXPECT_TRUE(in_workflow({{"NODE_COUNT", "3"}, {"DECODE_NODES", "x"}}).count_is_explicit);

  const Claims roles = in_workflow({{"PREFILL_NODES", "0"}, {"DECODE_NODES", "4"}});
  EXPECT_EQ(roles.node_count, 4);
  EXPECT_FALSE(roles.count_is_explicit);
}

TEST(Claims, CommonNamesCountOnlyInAWorkflow) {
  EXPECT_EQ(raw_claims({{"NODE_COUNT", "3"}, {"DECODE_NODES", "1"}}), RawClaims{});
  EXPECT_EQ(parse_claims(raw_claims({{"NODESLOT_NODE_COUNT", "3"}})).node_count, 3);
}

TEST(Claims, RenamesReplaceTheDefaults) {
  const VariableNames names{{"A", "B"}, {"S"}, {"L"}};
  const Claims claims = parse_claims(raw_claims(
      {{"B", "x"}, {"NODESLOT_NODE_COUNT", "3"}, {"S", "1.5"}, {"L", "a"}}, "sbatch", names));
  EXPECT_THAT(claims.count_problem, HasSubstr("B='x'"));
  EXPECT_EQ(claims.score, 1.5);
  EXPECT_THAT(claims.labels, ElementsAre("a"));
}

TEST(Claims, AMalformedValueIsNamedAndIgnored) {
  for (const char* count : {"0", "-1", "2.0", "1e2", "two", "2 3", "4294967298"}) {
    const Claims claims = in_workflow({{"NODE_COUNT", count}});
    EXPECT_FALSE(claims.node_count) << count;
    EXPECT_THAT(claims.count_problem, HasSubstr(std::string("NODE_COUNT='") + count));
  }
  const Variables bad = {{"NODESLOT_SCORE", "nan"},
                         {"NODESLOT_LABELS", "[1]"},
                         {"PREFILL_NODES", "x"},
                         {"GITHUB_REF", std::string(513, 'r')}};
  for (const auto& [variable, value] : bad) {
    EXPECT_THAT(in_workflow({{variable, value}}).problems, ElementsAre(HasSubstr(variable + "='")));
  }
  EXPECT_FALSE(in_workflow({{"PREFILL_NODES", "x"}, {"DECODE_NODES", "2"}}).node_count);
}

TEST(Claims, LabelsAreAListOrJson) {
  EXPECT_THAT(in_workflow({{"NODESLOT_LABELS", "a, b c,,"}}).labels, ElementsAre("a", "b c"));
  EXPECT_THAT(in_workflow({{"NODESLOT_LABELS", "[\n \"a,b\"\n]"}}).labels, ElementsAre("a,b"));
  EXPECT_THAT(in_workflow({{"NODESLOT_LABELS", "null"}}).labels, IsEmpty());
}

TEST(Wire, EveryByteSurvivesAndNoneIsSpecialToAShell) {
  RawClaims claims;
  for (int byte = 1; byte < 256; ++byte) claims[Claim::workflow] += static_cast<char>(byte);
  const std::string wire = encode_claims(claims);
  EXPECT_EQ(shell_line({wire}), wire);
  EXPECT_EQ(decode_claims(wire), claims);
}

TEST(Wire, ToleratesOtherSenders) {
  EXPECT_FALSE(decode_claims("v=2,event=push"));
  const RawClaims claims =
      decode_claims("v=1,new=1,,event=50%,ref=" + std::string(9999, 'r')).value();
  EXPECT_EQ(claims[Claim::event], "50%");
  EXPECT_EQ(claims[Claim::ref].size(), 513);
}

}  // namespace nodeslot
