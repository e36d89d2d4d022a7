// Adds each lane's bias to the array's sums, scales them and rounds them to FP16, in five cycles. A vector's tile
// is added up first, a slot a cycle. A binary array's results then take seven more, to be multiplied by their gains.
module dla_bias import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input bias_write_t bias_write,
    input word_t loaded_word,
    input tag_t tag_in,
    input sum_t sums[C_VEC],
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  word_t parts[BIAS_SUM_WORDS], rounded;
  tag_t held_tag, rounded_tag;
  slot_index_t slots_left;
  logic adds_slot, rounding_overflow;
  sum_t values[C_VEC];
  scale_t scales[C_VEC];

  for (genvar p = 0; p < BIAS_SUM_WORDS; p++) begin : part
    dla_bias_cache #(.PART(p)) cache (.clk, .start, .op, .bias_write, .loaded_word, .tag(tag_in), .part(parts[p]));
  end

  assign adds_slot = HAS_RECURRENT && slots_left != 0;

  always_ff @(posedge clk) begin
    if (adds_slot) slots_left <= slots_left - 1'b1;
    else {held_tag, slots_left} <= {tag_in, tag_in != NONE && is_vector(op.mode) ? slot_index_t'(TILE_SLOTS - 1) : '0};
    if (rst) {held_tag, slots_left} <= '0;
  end

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    always_ff @(posedge clk) begin
      if (tag_in != NONE || adds_slot) begin
        values[l] <= sums[l] + (adds_slot ? values[l] : sum_t'({parts[3][l], parts[2][l], parts[1][l], parts[0][l]}));
      end
      if (tag_in != NONE) scales[l] <= parts[3][l][14:8];
    end
  end

  dla_round round (
      .clk, .rst, .tag_in(adds_slot ? NONE : held_tag), .values, .scales, .negate('{default: 1'b0}),
      .tag(rounded_tag), .word(rounded), .overflow(rounding_overflow));

  if (IS_BINARY) begin : gain
    word_t gains;
    parts_t a[C_VEC], b[C_VEC];
    logic gain_overflow;

    dla_bias_cache #(.PART(BIAS_SUM_WORDS)) cache (
        .clk, .start, .op, .bias_write, .loaded_word, .tag(rounded_tag), .part(gains));
    for (genvar l = 0; l < C_VEC; l++) begin : lane
      assign a[l] = parts_of(rounded[l]);
      assign b[l] = parts_of(gains[l]);
    end
    dla_multiply_add multiply (
        .clk, .rst, .tag_in(rounded_tag), .a, .b, .c('{default: parts_of('0)}), .tag, .word, .overflow(gain_overflow));
    assign overflow = rounding_overflow || gain_overflow;
  end else begin : no_gain
    assign tag = rounded_tag;
    assign word = rounded;
    assign overflow = rounding_overflow;
  end
endmodule
