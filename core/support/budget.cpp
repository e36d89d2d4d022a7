#include "core/support/budget.hpp"

#include <fmt/format.h>

#include <array>
#include <set>

#include "tercet/error.hpp"

namespace tercet {
namespace {

struct Account {
  std::uint64_t limit = 0;
  std::uint64_t spent = 0;
};

struct Accounts;
thread_local Accounts* accounts = nullptr;

struct Accounts {
  explicit Accounts(const Budget& budget) : all{{{budget.nodes}, {budget.bytes}, {budget.steps}, {budget.folding}}} {
    accounts = this;
  }
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;
  ~Accounts() { accounts = nullptr; }

  Account& operator[](Resource resource) { return all[static_cast<std::size_t>(resource)]; }

  std::array<Account, 4> all;
  std::set<std::string> files;
};

std::string describe_limit(Resource resource, std::uint64_t limit) {
  switch (resource) {
    case Resource::nodes: return fmt::format("{} nodes, with its functions inlined", limit);
    case Resource::bytes: return fmt::format("{} MiB of memory for files of its size", limit >> 20U);
    default: return fmt::format("{} steps of computation for files of its size", limit);
  }
}

}  // namespace

void within_budget(const Budget& budget, const std::function<void()>& work) {
  if (accounts != nullptr) return work();
  try {
    Accounts open(budget);
    work();
  } catch (const PastBudget& past) {
    throw Error(past.message);
  }
}

bool has_budget() { return accounts != nullptr; }

bool try_spend(Resource resource, std::uint64_t amount) {
  if (accounts == nullptr) return true;
  auto& [limit, spent] = (*accounts)[resource];
  if (amount > limit - spent) return false;
  spent += amount;
  return true;
}

void spend(Resource resource, std::uint64_t amount) {
  if (try_spend(resource, amount)) return;
  throw PastBudget{"the model is past the limit of " + describe_limit(resource, (*accounts)[resource].limit)};
}

void grant(Resource resource, std::uint64_t amount) {
  if (accounts != nullptr) (*accounts)[resource].limit += amount;
}

void grant_for_file(std::uint64_t size, const std::string& identity) {
  if (accounts == nullptr || !accounts->files.insert(identity).second) return;
  for (const Resource resource : {Resource::bytes, Resource::steps}) grant(resource, max_expansion * size);
}

}  // namespace tercet
