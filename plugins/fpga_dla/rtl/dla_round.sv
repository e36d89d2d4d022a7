// Rounds each lane's value * 2^scale, negated on request, to FP16 in four cycles. BITS + scale is at least -12.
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
  // It stays in two's complement until it is narrow, which saves a wide negation.
  typedef struct packed {
    // How many more places the bits may move up: the exponent field of the one after the sign, less one.
    logic [7:0] room;
    bits_t bits;
  } number_t;

  // Moves the bits up by `places` if it can. Those that can no longer reach the top thirteen become one sticky bit.
  function automatic number_t normalise(int places, number_t x);
    bits_t beyond = bits_t'('1) >> (12 + places);
    bits_t top = signed'(x.bits) >>> (BITS - 1 - places);
    logic moves = (top == '0 || top == '1) && x.room >= 8'(places);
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
    number_t coarse, middle, fine;
    logic [3:1] negative;

    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        coarse <= normalise(32, {8'(scales[l]) + 8'(BITS + 12), values[l]});
        negative[1] <= values[l][BITS-1] != negate[l];
      end
      if (tags[1] != NONE) begin
        middle <= normalise(8, normalise(16, coarse));
        negative[2] <= negative[1];
      end
      if (tags[2] != NONE) begin
        fine <= normalise(1, normalise(2, normalise(4, middle)));
        negative[3] <= negative[2];
      end
      if (tags[3] != NONE) begin
        automatic logic [13:0] top = fine.bits[BITS-1-:14];
        automatic logic up = top[1] && (top[0] || top[2]);
        // |top / 4 + up|, with its leading one, which adds to the exponent field.
        automatic logic [11:0] mantissa = (top[13:2] ^ {12{top[13]}}) + 12'(up != top[13]);
        automatic logic [7:0] field = fine.room + 8'(mantissa[11:10]);
        saturated[l] <= fine.bits != 0 && field >= 31;
        if (fine.bits == 0) word[l] <= '0;
        else word[l] <= {negative[3], field >= 31 ? HALF_LOWEST[14:0] : {field[4:0], mantissa[9:0]}};
      end
    end
  end
endmodule
