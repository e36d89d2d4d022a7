#include "plugins/fpga_dla/runtime/fabric.hpp"

namespace tercet::fpga {

void Fabric::check(const Configuration& configuration) {
  const std::scoped_lock lock(checking_);
  if (checked_.contains(configuration.architecture.hash())) return;
  configuration.make_driver();
  checked_.insert(configuration.architecture.hash());
}

void Fabric::run(const Configuration& configuration, const Job& job) {
  const Turns::Turn turn(turns_, job.cancelled);
  if (!accelerator_ || hash_ != configuration.architecture.hash()) {
    // The old driver must let go of the device before the new one asks for it.
    accelerator_.reset();
    accelerator_.emplace(configuration.architecture, configuration.make_driver());
    hash_ = configuration.architecture.hash();
  }
  accelerator_->run(job);
}

}  // namespace tercet::fpga
