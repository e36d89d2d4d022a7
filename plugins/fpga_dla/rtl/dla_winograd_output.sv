// Gives one lane's results one a cycle, three cycles after `index`: the six sums, or their F(4,3) output transform.
// Both use the same adders, since zeroing a register costs no logic and a wide multiplexer does.
module dla_winograd_output import dla_pkg::*; (
    input logic clk, enable,
    input logic [2:0] index,
    input sum_t m[TILE_SLOTS],
    output sum_t sum
);
  sum_t end_term, t1, t2, t3, t4, single, inner, outer;
  logic subtracts, subtracting;
  logic [1:0] doublings, late_doublings;

  assign subtracts = enable && index[0];

  always_ff @(posedge clk) begin
    if (index != 0 && index != (enable ? 3 : 5)) end_term <= '0;
    else end_term <= index == 0 ? m[0] : enable ? m[5] << 2 : m[5];
    t1 <= enable || index == 1 ? m[1] : '0;
    t2 <= enable || index == 2 ? m[2] ^ {ACCUMULATOR_BITS{subtracts}} : '0;
    t3 <= enable || index == 3 ? m[3] : '0;
    t4 <= enable || index == 4 ? m[4] ^ {ACCUMULATOR_BITS{subtracts}} : '0;
    subtracting <= subtracts;
    doublings <= enable ? index[1:0] : '0;

    single <= end_term;
    inner <= t1 + t2 + sum_t'({1'b0, subtracting});
    outer <= t3 + t4 + sum_t'({1'b0, subtracting});
    late_doublings <= doublings;

    sum <= single + inner + (outer << late_doublings);
  end
endmodule
