// Adds each lane's bias to the array's sums, scales them and rounds them to FP16, in five cycles.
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
  word_t parts[4];
  tag_t biased_tag;
  sum_t values[C_VEC];
  scale_t scales[C_VEC];

  for (genvar p = 0; p < 4; p++) begin : part
    dla_bias_cache #(.PART(p)) cache (.clk, .start, .op, .bias_write, .loaded_word, .tag(tag_in), .part(parts[p]));
  end

  always_ff @(posedge clk) biased_tag <= rst ? NONE : tag_in;

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        values[l] <= sums[l] + sum_t'({parts[3][l], parts[2][l], parts[1][l], parts[0][l]});
        scales[l] <= parts[3][l][14:8];
      end
    end
  end

  dla_round round (
      .clk, .rst, .tag_in(biased_tag), .values, .scales, .negate('{default: 1'b0}), .tag, .word, .overflow);
endmodule
