#include "core/runtime/multi_stage.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace tercet {
namespace {

class MultiStage final : public Stage {
 public:
  explicit MultiStage(std::vector<std::shared_ptr<const Program>> replicas) : replicas_(std::move(replicas)) {
    for (const auto& replica : replicas_) free_streams_.push_back(replica->options.streams);
  }

  std::unique_ptr<StageRunner> create_runner() const override { return std::make_unique<Runner>(*this); }

 private:
  /// The right to run on one replica.
  class Turn {
   public:
    explicit Turn(const MultiStage& stage) : stage_(stage) {
      std::unique_lock lock(stage.mutex_);
      std::vector<int>& free = stage.free_streams_;
      stage.freed_.wait(lock, [&] {
        replica = std::ranges::find_if(free, [](int streams) { return streams > 0; }) - free.begin();
        return replica < free.size();
      });
      --free[replica];
    }
    ~Turn() {
      const std::scoped_lock lock(stage_.mutex_);
      ++stage_.free_streams_[replica];
      stage_.freed_.notify_one();
    }

    std::size_t replica = 0;

   private:
    const MultiStage& stage_;
  };

  class Runner final : public StageRunner {
   public:
    explicit Runner(const MultiStage& stage) : stage_(stage), runners_(stage.replicas_.size()) {}

    void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const std::atomic<bool>& cancelled) override {
      const Turn turn(stage_);
      // A request takes working memory only on the devices that it meets.
      std::unique_ptr<StageRunner>& runner = runners_[turn.replica];
      if (!runner) runner = stage_.replicas_[turn.replica]->stage->create_runner();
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

  std::vector<std::shared_ptr<const Program>> replicas_;
  mutable std::mutex mutex_;
  mutable std::condition_variable freed_;
  mutable std::vector<int> free_streams_;
};

}  // namespace

std::unique_ptr<Stage> make_multi_stage(std::vector<std::shared_ptr<const Program>> replicas) {
  return std::make_unique<MultiStage>(std::move(replicas));
}

}  // namespace tercet
