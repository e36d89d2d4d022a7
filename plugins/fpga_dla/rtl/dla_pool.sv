// Reduces each group of neighbouring words to their maximum, in two cycles, or to their weighted sum, in eight.
module dla_pool import dla_pkg::*; (
    input logic clk, rst,
    input compute_t op,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  localparam int TOP_SHIFT = 31 - 25 + ACCUMULATOR_FRACTION;

  // `ends` holds a word's tag only if it ends its group.
  logic [3:1] valid;
  tag_t ends[1:4];
  logic [15:0] members;
  logic ends_group, first, sums;
  word_t x, best, rounded;
  tag_t rounded_tag;
  sum_t values[C_VEC];

  assign sums = op.pool == POOL_SUM;
  assign ends_group = op.pool_span == 0 ? tag_in >= IMAGE_END : tag_in >= ROW_END || members == op.pool_span;

  always_ff @(posedge clk) begin
    valid <= {valid[2], valid[1] && sums, tag_in != NONE};
    {ends[1], ends[2], ends[3], ends[4]} <= {ends_group ? tag_in : NONE, ends[1], sums ? ends[2] : NONE, ends[3]};
    if (tag_in != NONE) begin
      members <= ends_group ? 16'd1 : members + 1'b1;
      x <= word_in;
    end
    if (valid[1]) first <= ends[1] != NONE;
    if (rst) begin
      {valid, ends[1], ends[2], ends[3], ends[4]} <= '0;
      {members, first} <= {16'd1, 1'b1};
    end
  end

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    logic signed [28:0] product;
    logic [4:0] exponent;
    sum_t term, sum;

    always_ff @(posedge clk) begin
      if (valid[1]) begin
        automatic parts_t parts = parts_of(x[l]);
        automatic logic signed [11:0] mantissa = parts.negative ? -12'(parts.mantissa) : 12'(parts.mantissa);
        product <= mantissa * signed'({1'b0, op.pool_weight});
        exponent <= parts.exponent;
        if (first || is_below(best[l], x[l])) best[l] <= x[l];
      end
      if (valid[2]) term <= (sum_t'(product) <<< TOP_SHIFT) >>> ~exponent;
      if (ends[3] != NONE) values[l] <= sum + term;
      if (rst || ends[3] != NONE) sum <= '0;
      else if (valid[3]) sum <= sum + term;
    end
  end

  dla_round round (
      .clk, .rst, .tag_in(ends[4]), .values, .scales('{default: op.pool_exponent}), .negate('{default: 1'b0}),
      .tag(rounded_tag), .word(rounded), .overflow);

  assign tag = sums ? rounded_tag : ends[2];
  assign word = sums ? rounded : best;
endmodule
