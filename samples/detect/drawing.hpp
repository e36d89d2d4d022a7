#pragma once

#include <filesystem>
#include <string_view>
#include <tercet/tensor.hpp>

// For frames of u8 [1, height, width, 3].

/// As shares of the frame's sides.
struct Box {
  float left, top, right, bottom;
};

/// The caption is in capitals; what is no ASCII letter, digit or % is left blank.
void draw_box(const tercet::Tensor& frame, const Box& box, std::string_view caption);
void write_png(const tercet::Tensor& frame, const std::filesystem::path& path);
