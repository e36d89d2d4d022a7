// The sum of squares over neighbouring channels. A word waits for the next one of its row, which holds some of them.
module dla_norm import dla_pkg::*; (
    input logic clk, rst,
    input compute_t op,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  localparam int TOP_SHIFT = 2 * (31 - 25) + NORM_FRACTION;
  typedef logic [22+TOP_SHIFT-1:0] square_t;

  tag_t multiplied_tag, next_tag, waiting_tag, chosen_tag, paired_tag, summed_tag;
  logic leaves;
  square_t next[C_VEC];
  // The waiting word's squares, with a margin from the words on either side.
  square_t run[C_VEC+2*NORM_RADIUS];
  sum_t values[C_VEC];

  assign leaves = waiting_tag >= ROW_END || (waiting_tag == WORD && next_tag != NONE);

  always_ff @(posedge clk) begin
    multiplied_tag <= tag_in;
    next_tag <= multiplied_tag;
    if (leaves || next_tag != NONE) waiting_tag <= next_tag;
    chosen_tag <= leaves ? waiting_tag : NONE;
    paired_tag <= chosen_tag;
    summed_tag <= paired_tag;
    if (rst) {multiplied_tag, next_tag, waiting_tag, chosen_tag, paired_tag, summed_tag} <= '0;
  end

  for (genvar m = 0; m < NORM_RADIUS; m++) begin : margin
    square_t previous;
    always_ff @(posedge clk) if (next_tag != NONE) previous <= waiting_tag == WORD ? run[C_VEC+m] : '0;
    assign run[m] = previous;
    assign run[NORM_RADIUS+C_VEC+m] = next[m];
  end

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    logic [21:0] product;
    logic [4:0] exponent;
    square_t waiting;
    square_t terms[2*NORM_RADIUS+1];
    sum_t below, above;

    assign run[NORM_RADIUS+l] = waiting;

    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        automatic logic [10:0] mantissa = 11'(parts_of(word_in[l]));
        product <= mantissa * mantissa;
        exponent <= exponent_of(word_in[l][14:10]);
      end
      if (multiplied_tag != NONE) next[l] <= {product, TOP_SHIFT'(0)} >> {~exponent, 1'b0};
      if (next_tag != NONE) waiting <= next[l];
      if (leaves) begin
        for (int d = 0; d <= 2 * NORM_RADIUS; d++) begin
          terms[d] <= op.norm_window[d] && (l + d < NORM_RADIUS + C_VEC || waiting_tag == WORD) ? run[l+d] : '0;
        end
      end
      if (chosen_tag != NONE) begin
        below <= sum_t'(terms[0]) + sum_t'(terms[1]) + sum_t'(terms[2]);
        above <= sum_t'(terms[3]) + sum_t'(terms[4]);
      end
      if (paired_tag != NONE) values[l] <= below + above;
    end
  end

  dla_round round (
      .clk, .rst, .tag_in(summed_tag), .values, .scales('{default: op.norm_exponent}), .negate('{default: 1'b0}),
      .tag, .word, .overflow);
endmodule
