#include "core/ir/xml_stream.hpp"

namespace tercet::ir {
namespace {

constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

}  // namespace

void XmlStream::print_pending() {
  for (const pugi::xml_node element : pending_) {
    element.print(*this, "\t", pugi::format_default, pugi::encoding_utf8, open_names_.size());
  }
  pending_.remove_children();
}

pugi::xml_node XmlStream::next() {
  print_pending();
  if (text_.size() >= piece_bytes) {
    sink_(text_);
    text_.clear();
  }
  return pending_;
}

void XmlStream::open() {
  // A last child marks where the text is cut.
  std::string name = pending_.first_child().name();
  pending_.first_child().append_child("_");
  print_pending();
  text_.resize(text_.rfind('\n', text_.rfind("<_")) + 1);
  open_names_.push_back(std::move(name));
}

void XmlStream::open(const char* name) {
  next().append_child(name);
  open();
}

void XmlStream::close() {
  print_pending();
  text_.append(open_names_.size() - 1, '\t').append("</" + open_names_.back() + ">\n");
  open_names_.pop_back();
  if (open_names_.empty()) sink_(text_);
}

}  // namespace tercet::ir
