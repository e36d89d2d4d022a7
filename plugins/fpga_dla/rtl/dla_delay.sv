// A delay line. `rst` empties it; tie it low for plain data.
module dla_delay #(
    parameter int BITS = 1,
    parameter int CYCLES = 1
) (
    input logic clk, rst,
    input logic [BITS-1:0] early,
    output logic [BITS-1:0] late
);
  for (genvar i = 0; i < CYCLES; i++) begin : stage
    logic [BITS-1:0] held;
    if (i == 0) begin : first
      always_ff @(posedge clk) held <= rst ? '0 : early;
    end else begin : next
      always_ff @(posedge clk) held <= rst ? '0 : stage[i-1].held;
    end
  end
  assign late = stage[CYCLES-1].held;
endmodule
