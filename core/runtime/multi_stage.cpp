#include "core/runtime/multi_stage.hpp"

#include "tercet/plugin/turns.hpp"

namespace tercet {
namespace {

using Replicas = std::vector<std::shared_ptr<const Program>>;

/// For each stream of all replicas, in order, the replica that has it.
std::vector<std::size_t> owners_of_streams(const Replicas& replicas) {
  std::vector<std::size_t> owners;
  for (std::size_t replica = 0; replica < replicas.size(); ++replica) {
    owners.insert(owners.end(), replicas[replica]->options.streams, replica);
  }
  return owners;
}

class MultiStage final : public Stage {
 public:
  explicit MultiStage(Replicas replicas)
      : replicas_(std::move(replicas)), owners_(owners_of_streams(replicas_)), turns_(owners_.size()) {}

  std::unique_ptr<StageRunner> create_runner() const override { return std::make_unique<Runner>(*this); }

 private:
  class Runner final : public StageRunner {
   public:
    explicit Runner(const MultiStage& stage) : stage_(stage), runners_(stage.replicas_.size()) {}

    void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
      const Turns::Turn turn(stage_.turns_, cancelled);
      const std::size_t replica = stage_.owners_[turn.place];
      // A request takes working memory only on the devices that it meets.
      std::unique_ptr<StageRunner>& runner = runners_[replica];
      if (!runner) runner = stage_.replicas_[replica]->stage->create_runner();
      last_ = runner.get();
      runner->run(inputs, outputs, cancelled);
    }

    std::vector<LayerCounter> counters() const override {
      return last_ != nullptr ? last_->counters() : std::vector<LayerCounter>();
    }

   private:
    const MultiStage& stage_;
    std::vector<std::unique_ptr<StageRunner>> runners_;
    const StageRunner* last_ = nullptr;
  };

  Replicas replicas_;
  std::vector<std::size_t> owners_;
  mutable Turns turns_;
};

}  // namespace

std::unique_ptr<Stage> make_multi_stage(std::vector<std::shared_ptr<const Program>> replicas) {
  return std::make_unique<MultiStage>(std::move(replicas));
}

}  // namespace tercet
