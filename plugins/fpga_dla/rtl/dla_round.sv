// Rounds each lane's value * 2^scale, negated on request, to FP16 in four cycles. BITS + scale is at least -13.
module dla_round import dla_pkg::*; #(
    parameter int BITS = ACCUMULATOR_BITS
) (
    input logic clk, rst,
    input tag_t tag_in,
    input logic signed [BITS-1:0] values[C_VEC],
    input scale_t scales[C_VEC],
    input logic negate[C_VEC],
    output tag_t tag,
    output word_t word,
    output logic overflow
);
  typedef logic [BITS-1:0] bits_t;
  typedef struct packed {
    // How many more places the bits may move up: the exponent field of the top one, less one.
    logic [7:0] room;
    bits_t bits;
  } magnitude_t;

  // Moves the bits up by `places` if it can. Those that can no longer reach the top twelve become one sticky bit.
  function automatic magnitude_t normalise(int places, magnitude_t x);
    bits_t beyond = bits_t'('1) >> (11 + places);
    logic moves = x.bits >> (BITS - places) == 0 && x.room >= 8'(places);
    bits_t bits = moves ? x.bits << places : x.bits;
    bits_t sticky = (bits & beyond) != 0 ? beyond ^ (beyond >> 1) : '0;
    return {moves ? x.room - 8'(places) : x.room, (bits & ~beyond) | sticky};
  endfunction

  tag_t tags[1:3];
  logic [C_VEC-1:0] saturated;

  always_ff @(posedge clk) begin
    {tags[1], tags[2], tags[3], tag} <= rst ? '0 : {tag_in, tags[1], tags[2], tags[3]};
  end
  assign overflow = tag != NONE && saturated != 0;

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    magnitude_t raw, coarse, fine;
    logic [3:1] negative;

    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        raw.bits <= (values[l] ^ {BITS{values[l][BITS-1]}}) + bits_t'(values[l][BITS-1]);
        raw.room <= 8'(scales[l]) + 8'(BITS + 13);
        negative[1] <= values[l][BITS-1] != negate[l];
      end
      if (tags[1] != NONE) begin
        coarse <= normalise(16, normalise(32, raw));
        negative[2] <= negative[1];
      end
      if (tags[2] != NONE) begin
        fine <= normalise(1, normalise(2, normalise(4, normalise(8, coarse))));
        negative[3] <= negative[2];
      end
      if (tags[3] != NONE) begin
        automatic logic [12:0] top = fine.bits[BITS-1-:13];
        automatic logic [7:0] field = top[12] ? fine.room + 1'b1 : '0;
        automatic logic [17:0] rounded = {field, top[11:2]} + 18'(top[1] && (top[0] || top[2]));
        saturated[l] <= rounded[17:10] >= 31;
        word[l] <= {negative[3] && fine.bits != 0, rounded[17:10] >= 31 ? HALF_LOWEST[14:0] : rounded[14:0]};
      end
    end
  end
endmodule
