// The image's configuration, and the types that pass between modules.
package dla_pkg;
  // Generated from the architecture file and isa/description.hpp.
  `include "dla_config.svh"

  localparam int ELEMENTS = K_VEC / PRODUCTS_PER_MULTIPLIER;
  localparam int PRODUCT_BITS = FEATURE_BITS + WEIGHT_BITS;
  localparam int WORD_SHIFT = $clog2(BUS_BYTES);
  localparam int FILTER_DEPTH = FILTER_LINES * PASSES;
  // Memory is addressed in units, which divide the bus and every kind of word.
  localparam int UNIT_BITS = 8 * UNIT_BYTES;
  localparam int BUS_UNITS = BUS_BYTES / UNIT_BYTES, WORD_UNITS = WORD_BYTES / UNIT_BYTES;
  localparam int FEATURE_UNITS = FEATURE_BYTES / UNIT_BYTES, FILTER_UNITS = FILTER_BYTES / UNIT_BYTES;
  // The largest exponent that a word's lanes may share.
  localparam int TOP_EXPONENT = 31 + WINOGRAD_GUARD_BITS;

  typedef logic [15:0] half_t;
  typedef half_t [C_VEC-1:0] word_t;
  // Features as the buffer and memory hold them: the top bits of each FP16.
  typedef logic [STORED_FEATURE_BITS-1:0] stored_t;
  typedef stored_t [C_VEC-1:0] stored_word_t;
  typedef logic [8*BUS_BYTES-1:0] bus_word_t;
  typedef logic [15:0] buffer_address_t;
  typedef logic [31-$clog2(UNIT_BYTES):0] unit_address_t;
  // Counts bus words.
  typedef logic [31-WORD_SHIFT:0] memory_address_t;
  typedef logic signed [ACCUMULATOR_BITS-1:0] sum_t;
  typedef logic signed [6:0] scale_t;
  typedef logic [C_VEC-1:0][FEATURE_BITS-1:0] features_t;
  typedef logic [C_VEC-1:0][WEIGHT_BITS-1:0] weights_t;
  typedef logic signed [PRODUCT_BITS-1:0] product_t;
  typedef logic [$clog2(TILE_SLOTS)-1:0] slot_index_t;
  // For each lane, how far its shared exponent lies below TOP_EXPONENT.
  typedef logic [C_VEC-1:0][5:0] shifts_t;
  typedef logic [$clog2(FILTER_LINES)-1:0] line_t;
  typedef logic [$clog2(FILTER_DEPTH)-1:0] filter_address_t;
  typedef logic [$clog2(PASSES+1)-1:0] pass_t;
  typedef logic [$clog2(BIAS_ENTRIES)-1:0] bias_entry_t;
  typedef logic [$clog2(COUNTED_LAYERS)-1:0] layer_t;

  // Travels beside every word: whether it is there, and the outermost loop that it ends.
  typedef logic [2:0] tag_t;
  localparam tag_t NONE = 0, WORD = 1, ROW_END = 2, IMAGE_END = 3, BLOCK_END = 4, LAST = 5;
  typedef tag_t [TILE_SLOTS-1:0] tile_tags_t;

  // One of a tile's inputs.
  typedef struct packed {
    logic read;
    tag_t tag;
    buffer_address_t address;
    logic [15:0] y, x;
  } slot_t;

  // Only a tile's last step carries tags.
  typedef struct packed {
    logic valid;
    tile_tags_t tags;
  } step_t;

  // One cycle of a processing element's work.
  typedef struct packed {
    logic valid, ends_step, ends_tile;
    pass_t pass;
    slot_index_t column;
    filter_address_t address;
  } pe_control_t;

  typedef struct packed {
    logic [K_VEC-1:0] elements;
    slot_index_t column;
    filter_address_t address;
  } filter_write_t;

  typedef struct packed {
    logic [BIAS_WORDS-1:0] parts;
    bias_entry_t entry;
  } bias_write_t;

  typedef struct packed {
    logic slopes, bases;
    logic [TABLE_INDEX_BITS-1:0] entry;
  } table_write_t;

  // The value is mantissa * 2^(exponent - 25).
  typedef struct packed {
    logic negative;
    logic [4:0] exponent;
    logic [10:0] mantissa;
  } parts_t;

  localparam half_t HALF_ONE = 16'h3C00, HALF_LOWEST = 16'hFBFF;

  // A mode that the image lacks costs it no logic.
  function automatic logic is_winograd(mode_t mode);
    return HAS_WINOGRAD && mode == MODE_WINOGRAD;
  endfunction

  function automatic logic is_depthwise(mode_t mode);
    return !IS_BINARY && mode == MODE_DEPTHWISE;
  endfunction

  function automatic logic is_vector(mode_t mode);
    return HAS_RECURRENT && mode == MODE_VECTOR;
  endfunction

  // A tile's slots are neighbours along a row, each with a filter slot of its own.
  function automatic logic spreads_over_slots(mode_t mode);
    return is_winograd(mode) || is_vector(mode);
  endfunction

  // The size of the words that a load reads.
  function automatic int units_of(target_t target);
    if (target == TARGET_FEATURES) return FEATURE_UNITS;
    return target == TARGET_FILTERS || target == TARGET_DEPTHWISE_FILTERS ? FILTER_UNITS : WORD_UNITS;
  endfunction

  function automatic half_t widened(stored_t x);
    return half_t'(x) << (LANE_BITS - STORED_FEATURE_BITS);
  endfunction

  function automatic stored_t top_bits(half_t x);
    return stored_t'(x >> (LANE_BITS - STORED_FEATURE_BITS));
  endfunction

  function automatic logic [4:0] exponent_of(logic [4:0] field);
    return field == 0 ? 5'd1 : field;
  endfunction

  function automatic parts_t parts_of(half_t x);
    return {x[15], exponent_of(x[14:10]), x[14:10] != 0, x[9:0]};
  endfunction

  // Turns FP16 into signed integers of the same order, and back.
  function automatic half_t rank_of(half_t x);
    return {x[15], x[14:0] ^ {15{x[15]}}};
  endfunction

  function automatic logic is_below(half_t a, half_t b);
    return signed'(rank_of(a)) < signed'(rank_of(b));
  endfunction
endpackage
