#include "workflow/recipe.hpp"

#include <fnmatch.h>

#include <set>

#include "common/base/error.hpp"
#include "common/claims/claims.hpp"
#include "workflow/layout.hpp"

namespace nodeslot {
namespace {

using yaml::Node;

// A base with an override laid on it. Values are looked up through both, so nothing is merged.
struct Variant {
  const Node* base = nullptr;
  const Node* overlay = nullptr;
  std::optional<size_t> zip_index;

  // Null if the key is absent or deleted.
  [[nodiscard]] Variant operator[](std::string_view key) const {
    const Node* below = base != nullptr ? base->find(key) : nullptr;
    const yaml::Entry* entry = overlay != nullptr ? overlay->entry(key) : nullptr;
    if (entry == nullptr) return {below, nullptr, {}};
    const Node* above = entry->value.get();
    auto index = zip_index;
    if (index && above->is_list()) {
      above = above->items.at(above->items.size() == 1 ? 0 : *index).get();
      index.reset();
    }
    if (above->is_map()) return {below, above, index};
    return {above->is_null() ? nullptr : above, nullptr, {}};
  }

  [[nodiscard]] const Node* value() const { return overlay != nullptr ? overlay : base; }
};

void collect_lengths(const Node& map, std::set<size_t>& lengths) {
  for (const yaml::Entry& entry : map.entries) {
    if (entry.value->is_list()) lengths.insert(entry.value->items.size());
    collect_lengths(*entry.value, lengths);
  }
}

class Recipe {
 public:
  Recipe(const Node& root, const std::string& name) : root_(root), name_(name) {}

  [[nodiscard]] RecipeSize size(const std::string& selector) const {
    if (!root_.is_map()) broken(root_, "expected a recipe, not " + root_.describe());
    const std::vector<Variant> chosen = select(selector);
    if (chosen.size() > 1) {
      return {std::nullopt,
              fmt::format("{} submits {} jobs; name one with a selector", name_, chosen.size())};
    }
    const Variant& job = chosen.front();
    const Node* schema =
        job["schema"].value() != nullptr ? job["schema"].value() : root_.find("schema");
    const std::string version = schema != nullptr ? schema->digits() : "1";
    const bool has_roles = job["roles"].value() != nullptr;
    if (version == "1" && !has_roles) return {size_by_schema_1(job), {}};
    if (version == "2" && has_roles) {
      if (const auto nodes = size_by_schema_2(job)) return {nodes, {}};
    }
    return {std::nullopt, fmt::format("{} has a schema {} layout whose sizing rule is not known",
                                      name_, printable(version))};
  }

 private:
  [[noreturn]] void broken(const Node& node, const std::string& cause) const {
    fail("{}:{}: {}", name_, std::max(node.line, 1), cause);
  }

  [[nodiscard]] std::vector<Variant> expand(const Node& base, const yaml::Entry& entry) const {
    const Node& overlay = *entry.value;
    if (!overlay.is_map()) broken(overlay, printable(entry.key) + " must be a map");
    if (!entry.key.starts_with("zip_")) return {{&base, &overlay, {}}};
    std::set<size_t> lengths;
    collect_lengths(overlay, lengths);
    if (lengths.size() > 1) lengths.erase(1);
    if (lengths.size() != 1 || lengths.contains(0)) {
      broken(overlay,
             printable(entry.key) + " needs lists that all have the same length, or one item");
    }
    std::vector<Variant> variants;
    for (size_t i = 0; i < *lengths.begin(); ++i) variants.push_back({&base, &overlay, i});
    return variants;
  }

  [[nodiscard]] std::vector<Variant> select(const std::string& selector) const {
    const Node* base = root_.find("base");
    if (base == nullptr) return {{&root_, nullptr, {}}};
    if (selector == "base") return {{base, nullptr, {}}};

    const bool is_glob = selector.find_first_of("*?") != std::string::npos;
    const bool indexed = !is_glob && selector.starts_with("zip_") && selector.ends_with(']');
    const std::string key = indexed ? selector.substr(0, selector.find('[')) : selector;
    std::vector<Variant> chosen;
    Strings known;
    for (const yaml::Entry& entry : root_.entries) {
      if (!entry.key.starts_with("override_") && !entry.key.starts_with("zip_override_")) continue;
      known.push_back(entry.key);
      if (key.empty() || key == entry.key ||
          (is_glob && fnmatch(key.c_str(), entry.key.c_str(), 0) == 0)) {
        const std::vector<Variant> more = expand(*base, entry);
        chosen.insert(chosen.end(), more.begin(), more.end());
      }
    }
    if (chosen.empty() && selector.empty()) return {{base, nullptr, {}}};
    if (chosen.empty()) fail("{} has no variant {}{}", name_, quote(key), did_you_mean(key, known));
    if (!indexed) return chosen;
    const auto index =
        parse_whole(selector.substr(key.size() + 1, selector.size() - key.size() - 2));
    if (!index || *index >= chosen.size()) {
      fail("{} has no variant {}; the index goes from 0 to {}", name_, quote(selector),
           chosen.size() - 1);
    }
    return {chosen[*index]};
  }

  [[nodiscard]] std::optional<uint64_t> count(const Variant& section, const std::string& key,
                                              uint64_t least = 0) const {
    const Node* node = section[key].value();
    if (node == nullptr) return std::nullopt;
    const auto value = parse_whole(node->digits());
    if (!value || *value < least || *value > kMaxNodeCount) {
      broken(*node, fmt::format("{} must be a whole number from {}, not {}", key, least,
                                node->describe()));
    }
    return value;
  }

  [[nodiscard]] bool flag(const Variant& section, const char* key, bool unset = false) const {
    const Node* node = section[key].value();
    if (node == nullptr) return unset;
    const auto value = node->truth();
    if (!value)
      broken(*node, fmt::format("{} must be true or false, not {}", key, node->describe()));
    return *value;
  }

  [[nodiscard]] bool packs(const Variant& engine, const char* flag_name) const {
    const Node* type = engine["type"].value();
    return (type == nullptr || type->text == "vllm") && flag(engine, flag_name);
  }

  [[nodiscard]] uint64_t total(const Variant& job, const Variant& engine, Layout layout) const {
    layout.gpus_per_node = count(job["resources"], "gpus_per_node", 1).value_or(4);
    layout.colocate = packs(engine, "allow_prefill_decode_colocation");
    layout.colocate_across_nodes = packs(engine, "allow_prefill_decode_colocation_across_nodes");
    layout.share_dedicated_node = flag(job["benchmark"], "colocate_with_frontend", true);
    if (layout.worker_nodes() == 0) broken(root_, "the recipe's workers add up to no nodes");
    return layout.nodes();
  }

  [[nodiscard]] uint64_t size_by_schema_1(const Variant& job) const {
    const Variant resources = job["resources"];
    if (resources.value() == nullptr || !resources.value()->is_map()) {
      broken(root_, "the recipe has no `resources` map");
    }
    const auto role = [&](const std::string& name) {
      return Layout::Role{count(resources, name + "_nodes"),
                          count(resources, name + "_workers").value_or(0),
                          count(resources, "gpus_per_" + name)};
    };
    Layout layout{role("prefill"), role("decode"), role("agg")};
    layout.dedicated = {flag(job["infra"], "etcd_nats_dedicated_node"),
                        flag(job["frontend"], "dedicated_node"),
                        flag(job["benchmark"], "client_dedicated_node")};
    return total(job, job["backend"], layout);
  }

  // Nothing for a form that is not known to follow this rule.
  [[nodiscard]] std::optional<uint64_t> size_by_schema_2(const Variant& job) const {
    const Variant roles = job["roles"];
    bool known = job["infra"].value() == nullptr;
    for (const Node* layer : {roles.base, roles.overlay}) {
      if (layer == nullptr) continue;
      known = known && layer->is_map() &&
              std::all_of(layer->entries.begin(), layer->entries.end(), [](const auto& entry) {
                return entry.key == "prefill" || entry.key == "decode" || entry.key == "agg";
              });
    }
    const auto role = [&](const char* name) {
      const Node* nodes = roles[name]["nodes"].value();
      known = known && (roles[name].value() == nullptr || nodes != nullptr);
      return Layout::Role{
          nodes != nullptr && nodes->text == "colocate" ? 0 : count(roles[name], "nodes"),
          count(roles[name], "workers").value_or(0), count(roles[name], "gpus")};
    };
    const auto is_dedicated = [](const Variant& part) {
      const Node* node = part["placement"]["node"].value();
      return node != nullptr && node->text == "dedicated";
    };
    Layout layout{role("prefill"), role("decode"), role("agg")};
    bool infra = false;
    const Node* services = job["services"].value();
    for (const yaml::NodePtr& item :
         services != nullptr ? services->items : std::vector<yaml::NodePtr>{}) {
      const Variant service{item.get(), nullptr, {}};
      const uint64_t owned = count(service, "nodes", 1).value_or(0);
      if (owned == 0 && !is_dedicated(service)) continue;
      const Node* type = item->find("type");
      const bool discovery = type != nullptr && (type->text == "etcd" || type->text == "nats");
      known = known && flag(service, "enabled", true) && item->find("external") == nullptr &&
              discovery == (owned == 0);
      infra = infra || discovery;
      layout.service_nodes += owned;
    }
    layout.dedicated = {infra, is_dedicated(job["frontend"]), is_dedicated(job["benchmark"])};
    if (!known || (!layout.prefill.nodes && !layout.decode.nodes && !layout.agg.nodes))
      return std::nullopt;
    return total(job, job["engine"], layout);
  }

  const Node& root_;
  const std::string& name_;
};

}  // namespace

RecipeSize size_of_recipe(const Node& recipe, const std::string& selector,
                          const std::string& name) {
  return Recipe(recipe, name).size(selector);
}

}  // namespace nodeslot
