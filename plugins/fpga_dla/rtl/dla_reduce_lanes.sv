// The sum or the largest of a word's unsigned lanes, in three cycles.
module dla_reduce_lanes import dla_pkg::*; #(
    parameter int BITS = 1,
    parameter logic SUMS = 0
) (
    input logic clk,
    input logic [C_VEC-1:0][BITS-1:0] lanes,
    output logic [BITS-1:0] result
);
  typedef logic [BITS-1:0] bits_t;

  function automatic bits_t joined(bits_t a, bits_t b);
    return SUMS ? a + b : a > b ? a : b;
  endfunction

  function automatic bits_t all_four(bits_t [3:0] x);
    return joined(joined(x[0], x[1]), joined(x[2], x[3]));
  endfunction

  localparam int QUADS = C_VEC / 4, SIXTEENS = (QUADS + 3) / 4;

  bits_t [QUADS-1:0] quads;
  bits_t [4*SIXTEENS-1:0] padded_quads;
  bits_t [SIXTEENS-1:0] sixteens;

  assign padded_quads = $bits(padded_quads)'(quads);

  always_ff @(posedge clk) begin
    for (int i = 0; i < QUADS; i++) quads[i] <= all_four(lanes[4*i+:4]);
    for (int i = 0; i < SIXTEENS; i++) sixteens[i] <= all_four(padded_quads[4*i+:4]);
    result <= all_four((4 * BITS)'(sixteens));
  end
endmodule
