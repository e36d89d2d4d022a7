// Four nested loops. `tag` describes the current iteration; after the last they begin again.
module dla_loops import dla_pkg::*; #(
    parameter int BITS = 16
) (
    input logic clk, start, advance,
    // Innermost last.
    input logic [3:0][BITS-1:0] counts,
    output tag_t tag
);
  logic [3:0] at_end;
  assign tag = !at_end[0] ? WORD : !at_end[1] ? ROW_END : !at_end[2] ? IMAGE_END : !at_end[3] ? BLOCK_END : LAST;

  for (genvar level = 0; level < 4; level++) begin : loop
    localparam logic [3:0] INNER = (1 << level) - 1;
    logic [BITS-1:0] left;
    logic ending, steps;
    assign steps = advance && (at_end & INNER) == INNER;
    assign at_end[level] = ending;

    always_ff @(posedge clk) begin
      if (start || (steps && ending)) begin
        left <= counts[level];
        ending <= counts[level] == 1;
      end else if (steps) begin
        left <= left - 1'b1;
        ending <= left == 2;
      end
    end
  end
endmodule
