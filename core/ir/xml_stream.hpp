#pragma once

#include <functional>
#include <pugixml.hpp>
#include <string>
#include <vector>

namespace tercet::ir {

/// Writes a document piece by piece, since the tree of a large graph would take ten times its text.
class XmlStream : private pugi::xml_writer {
 public:
  using Sink = std::function<void(std::string_view)>;

  explicit XmlStream(Sink sink) : sink_(std::move(sink)) {}

  /// The parent of the next elements. They are written, and cease to be valid, at the next call of any method.
  pugi::xml_node next();
  /// Leaves the one element that was just made open, so that those that follow are its last children.
  void open();
  void open(const char* name);
  /// Ends the innermost open element. The sink has all the text once the root has ended.
  void close();

 private:
  void write(const void* data, std::size_t size) override { text_.append(static_cast<const char*>(data), size); }
  void print_pending();

  Sink sink_;
  std::string text_ = "<?xml version=\"1.0\"?>\n";
  pugi::xml_document pending_;
  std::vector<std::string> open_names_;
};

}  // namespace tercet::ir
