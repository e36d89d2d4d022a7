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
  // How many more places the magnitude may move up: the exponent field of its top bit, less one.
  typedef logic [7:0] room_t;

  // Moves `bits` up by `places` if it can. Bits that can no longer reach the top twelve go into `sticky`.
  function automatic void normalise(int places, inout bits_t bits, inout room_t room, inout logic sticky);
    bits_t beyond = bits_t'('1) >> (11 + places);
    if (bits >> (BITS - places) == 0 && room >= room_t'(places)) begin
      bits <<= places;
      room -= room_t'(places);
    end
    sticky |= (bits & beyond) != 0;
    bits &= ~beyond;
  endfunction

  tag_t tags[1:3];
  logic [C_VEC-1:0] saturated;

  always_ff @(posedge clk) begin
    {tags[1], tags[2], tags[3], tag} <= rst ? '0 : {tag_in, tags[1], tags[2], tags[3]};
  end
  assign overflow = tag != NONE && saturated != 0;

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    bits_t magnitude, coarse;
    room_t room, coarse_room, fine_room;
    logic [11:0] fine;
    logic coarse_sticky, fine_sticky;
    logic [3:1] negative;

    always_ff @(posedge clk) begin
      if (tag_in != NONE) begin
        magnitude <= (values[l] ^ {BITS{values[l][BITS-1]}}) + bits_t'(values[l][BITS-1]);
        room <= room_t'(scales[l]) + room_t'(BITS + 13);
        negative[1] <= values[l][BITS-1] != negate[l];
      end
      if (tags[1] != NONE) begin
        automatic bits_t bits = magnitude;
        automatic room_t left = room;
        automatic logic sticky = 0;
        normalise(32, bits, left, sticky);
        normalise(16, bits, left, sticky);
        normalise(8, bits, left, sticky);
        coarse <= bits;
        coarse_room <= left;
        coarse_sticky <= sticky;
        negative[2] <= negative[1] && magnitude != 0;
      end
      if (tags[2] != NONE) begin
        automatic bits_t bits = coarse;
        automatic room_t left = coarse_room;
        automatic logic sticky = coarse_sticky;
        normalise(4, bits, left, sticky);
        normalise(2, bits, left, sticky);
        normalise(1, bits, left, sticky);
        fine <= 12'(bits >> (BITS - 12));
        fine_room <= left;
        fine_sticky <= sticky;
        negative[3] <= negative[2];
      end
      if (tags[3] != NONE) begin
        automatic logic [7:0] field = fine[11] ? fine_room + 1'b1 : '0;
        automatic logic [17:0] rounded = {field, fine[10:1]} + 18'(fine[0] && (fine_sticky || fine[1]));
        saturated[l] <= rounded[17:10] >= 31;
        word[l] <= {negative[3], rounded[17:10] >= 31 ? HALF_LOWEST[14:0] : rounded[14:0]};
      end
    end
  end
endmodule
