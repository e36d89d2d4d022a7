// Keeps each lane between two limits, in two cycles.
module dla_clamp import dla_pkg::*; (
    input logic clk, rst,
    input compute_t op,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output word_t word
);
  tag_t raised_tag;
  word_t raised;

  always_ff @(posedge clk) begin
    {raised_tag, tag} <= rst ? '0 : {tag_in, raised_tag};
    if (tag_in != NONE) begin
      for (int l = 0; l < C_VEC; l++) raised[l] <= is_below(word_in[l], op.clamp_low) ? op.clamp_low : word_in[l];
    end
    if (raised_tag != NONE) begin
      for (int l = 0; l < C_VEC; l++) word[l] <= is_below(op.clamp_high, raised[l]) ? op.clamp_high : raised[l];
    end
  end
endmodule
