#include "common/io/yaml.hpp"

#include "support.hpp"

namespace nodeslot {

std::string yaml_error(const std::string& text) {
  return error_from([&] { yaml::parse(text, "f"); });
}

TEST(Yaml, MergeKeysYieldToOwnKeysAndEarlierMaps) {
  const auto document =
      yaml::parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}", "f");
  const yaml::Node* merged = document.root->find("c");
  EXPECT_EQ(merged->find("x")->text + merged->find("y")->text + merged->find("z")->text, "312");
  EXPECT_THAT(document.duplicates, IsEmpty());
}

TEST(Yaml, FilesAsPeopleSaveThem) {
  using namespace std::string_literals;
  for (const std::string& text :
       {"a: 1_0\r\nb: 2\r\n"s, "a: 10\rb: 2\r"s, "\xEF\xBB\xBF"s + "a: '10'", "---\na: 10\n---\n"s,
        "a: 10\n...\n"s, "\xFF\xFE"s + "a\0:\0 \0"s + "1\0"s + "0\0\r\0\n\0"s}) {
    const auto document = yaml::parse(text, "f");
    ASSERT_NE(document.root->find("a"), nullptr) << printable(text);
    EXPECT_EQ(document.root->find("a")->digits(), "10");
  }
}

TEST(Yaml, ReadsUtf16AndUtf32WithOrWithoutAByteOrderMark) {
  for (const std::u16string_view text : {u"\uFEFF\u010D: 1\r\nb: 2\r\n", u"a: 0\n\u010D: 1\n"}) {
    for (const auto& shifts : {std::vector{0, 8}, {8, 0}, {0, 8, 16, 24}, {24, 16, 8, 0}}) {
      std::string bytes;
      for (const uint32_t c : text) {
        for (const int shift : shifts) bytes += static_cast<char>(c >> shift);
      }
      EXPECT_NE(yaml::parse(bytes, "f").root->find("\u010D"), nullptr) << printable(bytes);
    }
  }
}

TEST(Yaml, OtherEncodingsAndHolesAreRefusedEvenInAComment) {
  using namespace std::string_literals;
  EXPECT_THAT(yaml_error("# \xE9\na: 1\n"), HasSubstr("f:1: this is not UTF-8"));
  EXPECT_THAT(yaml_error("a: 1\n# \0\0\0\n"s), HasSubstr("f:2: this is not UTF-8"));
  EXPECT_THAT(yaml_error("a: 1\n\nb: \xE2\x82"), HasSubstr("f:3: this is not UTF-8"));
  EXPECT_EQ(yaml_error("a: \uFFFD"), "no error");
}

TEST(Yaml, WhatCannotBeReadIsNamed) {
  EXPECT_THAT(yaml_error("a: 1\n---\nb: 2\n"), HasSubstr("f:3: a second YAML document"));
  EXPECT_THAT(yaml_error("a: &x [*x]"), HasSubstr("f:1: an alias is inside its own anchor"));
  EXPECT_THAT(yaml_error(","), testing::StartsWith("f:1: "));  // older yaml-cpp would hang
  EXPECT_THAT(yaml_error("a: 1\nb: caf\xE9\n"), HasSubstr("f:2: this is not UTF-8"));
  EXPECT_THAT(yaml_error("a: {<<: 3}"), HasSubstr("<< takes a map"));
  EXPECT_THAT(yaml_error("[a]: 1"), HasSubstr("a key must be text"));
  EXPECT_THAT(yaml_error(std::string(65, '[') + std::string(65, ']')),
              HasSubstr("nested deeper than 64"));
}

TEST(Yaml, AliasesCannotMultiplyWithoutBound) {
  std::string text = "a0: &a0 [x]\n";
  for (int i = 1; i < 30; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(yaml_error(text), HasSubstr("aliases expand to over"));
}

}  // namespace nodeslot
