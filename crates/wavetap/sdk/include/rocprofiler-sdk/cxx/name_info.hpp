// The names of all kinds of tracing and of their operations, as tables. It needs C++17.
#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rocprofiler::sdk {
namespace utility {

// One kind.
template <typename Kind, typename Text = std::string_view> struct name_info_impl {
  Kind value{};
  Text name{};
  std::vector<Text> operations{};

  const Text &at(size_t operation) const { return operations.at(operation); }
  const Text &operator[](size_t operation) const { return at(operation); }
  const Text &operator()(size_t operation) const { return at(operation); }
  const Text &operator()() const { return name; }

  std::vector<std::pair<rocprofiler_tracing_operation_t, const Text *>> items() const {
    std::vector<std::pair<rocprofiler_tracing_operation_t, const Text *>> all;
    for (const Text &operation : operations) all.emplace_back(all.size(), &operation);
    return all;
  }
};

template <typename Kind, typename Text = std::string_view> struct name_info {
  using value_type = name_info_impl<Kind, Text>;

  void emplace(Kind kind, const char *name) { place(kind).name = name; }
  void emplace(Kind kind, rocprofiler_tracing_operation_t operation, const char *name) {
    auto &operations = place(kind).operations;
    if (operations.size() <= size_t(operation)) operations.resize(operation + 1);
    operations[operation] = name;
  }

  const Text &at(size_t kind) const { return kinds.at(kind).name; }
  const Text &at(size_t kind, size_t operation) const { return kinds.at(kind).at(operation); }
  const value_type &operator[](size_t kind) const { return kinds.at(kind); }
  size_t size() const { return kinds.size(); }
  auto begin() const { return kinds.begin(); }
  auto end() const { return kinds.end(); }

  std::vector<const value_type *> items() const {
    std::vector<const value_type *> all;
    for (const value_type &kind : kinds) all.push_back(&kind);
    return all;
  }

 private:
  value_type &place(Kind kind) {
    if (kinds.size() <= size_t(kind)) kinds.resize(kind + 1);
    kinds[kind].value = kind;
    return kinds[kind];
  }

  std::vector<value_type> kinds;
};

}  // namespace utility

#define WAVETAP_NAMES(style)                                                                      \
  template <typename Text = std::string_view>                                                     \
  using style##_name_info_t = utility::name_info<rocprofiler_##style##_tracing_kind_t, Text>;     \
  using style##_name_info = style##_name_info_t<>;                                                \
                                                                                                  \
  template <typename Text = std::string_view>                                                     \
  style##_name_info_t<Text> get_##style##_tracing_names() {                                       \
    using Kind = rocprofiler_##style##_tracing_kind_t;                                            \
    using Names = style##_name_info_t<Text>;                                                      \
    auto add_kind = [](Kind kind, void *names) {                                                  \
      auto add_operation = [](Kind of, rocprofiler_tracing_operation_t operation, void *to) {     \
        const char *text = "";                                                                    \
        rocprofiler_query_##style##_tracing_kind_operation_name(of, operation, &text, nullptr);   \
        static_cast<Names *>(to)->emplace(of, operation, text);                                   \
        return 0;                                                                                 \
      };                                                                                          \
      const char *name = "";                                                                      \
      rocprofiler_query_##style##_tracing_kind_name(kind, &name, nullptr);                        \
      static_cast<Names *>(names)->emplace(kind, name);                                           \
      rocprofiler_iterate_##style##_tracing_kind_operations(kind, add_operation, names);          \
      return 0;                                                                                   \
    };                                                                                            \
    Names all;                                                                                    \
    rocprofiler_iterate_##style##_tracing_kinds(add_kind, &all);                                  \
    return all;                                                                                   \
  }

WAVETAP_NAMES(callback)
WAVETAP_NAMES(buffer)
#undef WAVETAP_NAMES

}  // namespace rocprofiler::sdk
