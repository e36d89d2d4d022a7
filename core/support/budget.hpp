#pragma once

#include <functional>
#include <string>

#include "tercet/plugin/budget.hpp"

namespace tercet {

inline constexpr std::uint64_t unlimited = UINT64_MAX / 2;
/// What each byte of a model's files adds to the bytes and the steps, and each byte of its weights to the folding.
inline constexpr std::uint64_t max_expansion = 32;

/// The defaults are for reading a model.
struct Budget {
  std::uint64_t nodes = 1'000'000;
  std::uint64_t bytes = std::uint64_t{512} << 20U;
  std::uint64_t steps = std::uint64_t{1} << 26U;
  std::uint64_t folding = std::uint64_t{1} << 26U;
};

/// What `spend` throws.
struct PastBudget {
  std::string message;
};

/// Runs `work`, and throws `Error` if that passes the budget. Within another budget, that one holds instead.
void within_budget(const Budget& budget, const std::function<void()>& work);

bool has_budget();

/// False, with nothing spent, where `spend` would throw.
bool try_spend(Resource resource, std::uint64_t amount);

/// Each adds to this thread's budget, if it has one. A file counts once, however often `identity` comes.
void grant(Resource resource, std::uint64_t amount);
void grant_for_file(std::uint64_t size, const std::string& identity);

}  // namespace tercet
