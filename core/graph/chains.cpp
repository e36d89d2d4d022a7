#include "tercet/plugin/chains.hpp"

#include <algorithm>

namespace tercet {

std::vector<ChainLink> follow_chain(const Readers& readers, Value start, std::size_t limit,
                                    const std::function<bool(const Node&)>& fusable) {
  std::vector<ChainLink> chain;
  for (Value value = start; chain.size() < limit; value = chain.back().node->output()) {
    const Node* const reader = readers.only(value);
    if (reader == nullptr || !fusable(*reader) || !compatible(reader->output().shape(), value.shape())) break;
    chain.push_back(
        {reader, static_cast<std::size_t>(std::ranges::find(reader->inputs, value) - reader->inputs.begin())});
  }
  return chain;
}

}  // namespace tercet
