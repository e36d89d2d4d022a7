// Rounds each lane from FP16 to the image's format, ties to even, in one cycle.
module dla_narrow import dla_pkg::*; (
    input logic clk, rst,
    input tag_t tag_in,
    input word_t word_in,
    output tag_t tag,
    output stored_word_t word,
    output logic overflow
);
  localparam int DROPPED = LANE_BITS - STORED_FEATURE_BITS;
  typedef logic [STORED_FEATURE_BITS-1:0] size_t;
  localparam size_t LARGEST = size_t'(HALF_LOWEST[14:0] >> DROPPED);

  logic [C_VEC-1:0] saturated;

  always_ff @(posedge clk) tag <= rst ? NONE : tag_in;
  assign overflow = tag != NONE && saturated != 0;

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        automatic half_t bias = half_t'((1 << DROPPED) / 2 - 1) + half_t'(word_in[l][DROPPED]);
        automatic size_t size = size_t'((half_t'(word_in[l][14:0]) + bias) >> DROPPED);
        saturated[l] <= size > LARGEST;
        word[l] <= {word_in[l][15], (STORED_FEATURE_BITS - 1)'(size > LARGEST ? LARGEST : size)};
      end
    end
  end
endmodule
