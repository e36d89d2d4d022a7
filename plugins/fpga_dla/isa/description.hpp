#pragma once

// The one description of the overlay's parameters, instruction fields and registers. The C++ types, the encoder, the
// architecture hash and the RTL's package all follow from these lists. docs/overlay.md gives the meanings.

// clang-format off

/// X(name, least, most, default): the numbers of an architecture file. Those with the default 0 must be given.
#define TERCET_DLA_PARAMETERS(X)                \
  X(c_vec,                   4,   64,    0)     \
  X(k_vec,                   1,   64,    0)     \
  X(tile_slots,              4,   16,    6)     \
  X(mantissa_bits,           2,   10,    10)    \
  X(feature_bits,            6,   18,    0)     \
  X(weight_bits,             1,   16,    0)     \
  X(products_per_multiplier, 1,   3,     1)     \
  X(buffer_words,            256, 65536, 0)     \
  X(buffer_banks,            2,   32,    0)     \
  X(filter_lines,            4,   4096,  0)     \
  X(bias_entries,            4,   4096,  0)     \
  X(counted_layers,          2,   4096,  0)     \
  X(bus_bytes,               8,   128,   0)     \
  X(memory_latency,          2,   64,    0)     \
  X(memory_megabytes,        1,   2048,  0)

/// X(type, name): the members of `Architecture` that follow from those, and that the RTL uses.
#define TERCET_DLA_DERIVED(X)                                                                         \
  X(bool, is_binary) X(bool, has_winograd) X(bool, is_packed) X(int, passes) X(int, bias_words)       \
  X(int, stored_feature_bits) X(int, stored_weight_bits) X(int, weight_shift) X(int, weight_spacing)  \
  X(int, filters_per_word) X(int, feature_bytes) X(int, filter_bytes) X(int, word_bytes) X(int, unit_bytes)

/// X(name): the blocks that an image may leave out.
#define TERCET_DLA_BLOCKS(X) X(norm) X(activation) X(eltwise) X(pool) X(softmax) X(permute) X(recurrent)

/// X(name, block, field, cycles): the crossbar's stages, in order. Each is built with its block, is bypassed while its
/// field is 0, and delays a word by so many cycles.
#define TERCET_DLA_STAGES(X)                        \
  X(norm,       norm,       norm_window,   10)      \
  X(activation, activation, activation,    9)       \
  X(eltwise,    eltwise,    eltwise,       12)      \
  X(clamp,      activation, clamp,         2)       \
  X(pool,       pool,       pool,          2)       \
  X(softmax,    softmax,    softmax_lanes, 36)      \
  X(permute,    permute,    permute_words, 4)

/// X(name, value): what all images share.
#define TERCET_DLA_CONSTANTS(X)           \
  X(lane_bits,            16)             \
  X(winograd_inputs,      6)              \
  X(winograd_outputs,     4)              \
  X(winograd_guard_bits,  4)              \
  X(accumulator_bits,     56)             \
  X(accumulator_fraction, 12)             \
  X(norm_fraction,        18)             \
  X(norm_radius,          2)              \
  X(bias_sum_words,       4)              \
  X(wide_operand_bits,    27)             \
  X(table_index_bits,     11)             \
  X(job_queue_depth,      4)              \
  X(burst_words,          16)             \
  X(reads_in_flight,      80)             \
  X(write_queue_words,    256)

/// X(type, values...): numbered from 0.
#define TERCET_DLA_ENUMS(X)                                           \
  X(Target,     features, filters, depthwise_filters, biases, table)  \
  X(Mode,       direct, winograd, depthwise, maximum, vector)         \
  X(Activation, bypass, slope, table)                                 \
  X(Eltwise,    bypass, add, multiply)                                \
  X(Pool,       bypass, maximum, sum)

// X(type, name, bits, initial value), packed from the lowest bit up. A Count is at least 1. A Modular is an address,
// stride or coordinate of any sign, kept modulo 2^bits.

/// The start of every instruction.
#define TERCET_DLA_HEADER_FIELDS(X)                   \
  X(Flag,       is_compute,            1,  0)         \
  X(Flag,       wait,                  1,  0)         \
  X(Flag,       last,                  1,  0)         \
  X(Unsigned,   layer,                 12, 0)

#define TERCET_DLA_LOAD_FIELDS(X)                     \
  X(Target,     target,                3,  0)         \
  X(Flag,       from_data,             1,  0)         \
  X(Count,      words,                 20, 1)         \
  X(Count,      rows,                  16, 1)         \
  X(Count,      planes,                16, 1)         \
  X(Modular,    source,                28, 0)         \
  X(Modular,    source_row_stride,     28, 0)         \
  X(Modular,    source_plane_stride,   28, 0)         \
  X(Modular,    destination,           16, 0)         \
  X(Modular,    destination_row_stride,   16, 0)      \
  X(Modular,    destination_plane_stride, 16, 0)

#define TERCET_DLA_COMPUTE_FIELDS(X)                  \
  X(Mode,       mode,                  3,  0)         \
  X(Flag,       twice,                 1,  0)         \
  X(Count,      blocks,                16, 1)         \
  X(Count,      images,                16, 1)         \
  X(Count,      height,                16, 1)         \
  X(Count,      width,                 16, 1)         \
  X(Count,      depth,                 16, 1)         \
  X(Count,      tap_rows,              12, 1)         \
  X(Count,      tap_columns,           12, 1)         \
  X(Modular,    input,                 16, 0)         \
  X(Modular,    input_block_stride,    16, 0)         \
  X(Modular,    input_image_stride,    16, 0)         \
  X(Modular,    input_row_stride,      16, 0)         \
  X(Modular,    input_column_stride,   16, 0)         \
  X(Modular,    depth_stride,          16, 0)         \
  X(Modular,    tap_row_stride,        16, 0)         \
  X(Modular,    tap_column_stride,     16, 0)         \
  X(Modular,    y_start,               16, 0)         \
  X(Modular,    y_step,                16, 0)         \
  X(Modular,    tap_y_step,            16, 0)         \
  X(Count,      y_limit,               16, 1)         \
  X(Modular,    x_start,               16, 0)         \
  X(Modular,    x_step,                16, 0)         \
  X(Modular,    tap_x_step,            16, 0)         \
  X(Count,      x_limit,               16, 1)         \
  X(Unsigned,   filter_line,           12, 0)         \
  X(Unsigned,   bias_entry,            12, 0)         \
  X(Unsigned,   norm_window,           5,  0)         \
  X(Signed,     norm_exponent,         7,  0)         \
  X(Activation, activation,            2,  0)         \
  X(Eltwise,    eltwise,               2,  0)         \
  X(Modular,    operand,               16, 0)         \
  X(Modular,    operand_block_stride,  16, 0)         \
  X(Modular,    operand_image_stride,  16, 0)         \
  X(Modular,    operand_row_stride,    16, 0)         \
  X(Modular,    operand_column_stride, 16, 0)         \
  X(Flag,       clamp,                 1,  0)         \
  X(Unsigned,   clamp_low,             16, 0)         \
  X(Unsigned,   clamp_high,            16, 0x7BFF)    \
  X(Pool,       pool,                  2,  0)         \
  X(Unsigned,   pool_span,             16, 0)         \
  X(Unsigned,   pool_weight,           16, 0)         \
  X(Signed,     pool_exponent,         7,  0)         \
  X(Unsigned,   softmax_lanes,         7,  0)         \
  X(Unsigned,   permute_words,         7,  0)         \
  X(Unsigned,   permute_lanes,         7,  0)         \
  X(Flag,       to_memory,             1,  0)         \
  X(Modular,    output,                28, 0)         \
  X(Modular,    output_block_stride,   28, 0)         \
  X(Modular,    output_image_stride,   28, 0)         \
  X(Modular,    output_row_stride,     28, 0)         \
  X(Modular,    output_column_stride,  28, 0)

/// X(name): the 32-bit registers, at byte offsets 0, 4, 8 and so on.
#define TERCET_DLA_REGISTERS(X)                                                       \
  X(architecture) X(status) X(job_program) X(job_data) X(job_submit) X(jobs_done)     \
  X(job_cycles) X(job_words_read) X(job_words_written) X(overflow_instruction)        \
  X(layer_select) X(layer_clear) X(layer_cycles) X(layer_words_read) X(layer_words_written)

/// X(name): the bits of `status`, from bit 0.
#define TERCET_DLA_STATUS_BITS(X) X(busy) X(queue_full) X(done) X(overflow) X(bus_error) X(refused)

// clang-format on
