// Gives one lane's results one a cycle, two cycles after `index`: the six sums, or their F(4,3) output transform.
module dla_winograd_output import dla_pkg::*; (
    input logic clk, enable,
    input logic [2:0] index,
    input sum_t m[TILE_SLOTS],
    output sum_t sum
);
  sum_t single, inner, outer;
  logic [1:0] doublings;

  always_ff @(posedge clk) begin
    doublings <= index[1:0];
    if (enable) begin
      single <= index == 0 ? m[0] : index == 3 ? m[5] << 2 : '0;
      inner <= m[1] + (index[0] ? ~m[2] : m[2]) + sum_t'(index[0]);
      outer <= m[3] + (index[0] ? ~m[4] : m[4]) + sum_t'(index[0]);
    end else begin
      single <= m[index];
      inner <= '0;
      outer <= '0;
    end
    sum <= single + inner + (outer << doublings);
  end
endmodule
