#pragma once

#include <functional>

#include "core/reference/reference_device.hpp"

namespace tercet::test {

/// The reference device under another name, with hooks.
class MockDevice final : public Device {
 public:
  explicit MockDevice(DeviceInfo info) : info_(std::move(info)) {}

  const Op* refused = nullptr;
  bool leaves_rest = false;
  std::string driver = "1.0";
  std::function<void(const Graph&, Store&)> on_compile = [](const Graph& /*graph*/, Store& /*store*/) {};
  /// Called inside each request's first run.
  std::function<void(Store&)> on_plan = [](Store& /*store*/) {};

  DeviceInfo info() const override { return info_; }
  std::string signature(const CompileOptions& /*options*/) const override { return driver; }
  bool leaves_rest_to_core() const override { return leaves_rest; }
  int preferred_streams(Hint /*hint*/, int /*threads*/) const override { return 1; }
  std::string refusal(const Node& node, const Readers& /*readers*/, const CompileOptions& /*options*/) const override {
    return node.op == refused ? "no such block" : "";
  }

  std::unique_ptr<Executable> compile(const Graph& graph, const CompileOptions& options, Store& store) const override {
    on_compile(graph, store);
    return std::make_unique<Watched>(make_reference_device()->compile(graph, options, store),
                                     std::bind_front(on_plan, std::ref(store)));
  }

 private:
  struct WatchedContext final : Context {
    WatchedContext(std::unique_ptr<Context> inner, std::function<void()> on_plan)
        : context(std::move(inner)), watcher(std::move(on_plan)) {}
    std::unique_ptr<Plan> plan(Sizes sizes) override {
      watcher();
      return context->plan(sizes);
    }
    std::unique_ptr<Context> context;
    std::function<void()> watcher;
  };
  struct Watched final : Executable {
    Watched(std::unique_ptr<Executable> inner, std::function<void()> on_plan)
        : executable(std::move(inner)), watcher(std::move(on_plan)) {}
    std::unique_ptr<Context> create_context() const override {
      return std::make_unique<WatchedContext>(executable->create_context(), watcher);
    }
    std::unique_ptr<Executable> executable;
    std::function<void()> watcher;
  };

  DeviceInfo info_;
};

}  // namespace tercet::test
