// Block RAM with one write port and one registered read port. Nothing may rely on a word read while it is written.
module dla_ram #(
    parameter int BITS = 1,
    parameter int DEPTH = 2
) (
    input logic clk,
    input logic write,
    input logic [$clog2(DEPTH)-1:0] write_address,
    input logic [BITS-1:0] write_data,
    input logic read,
    input logic [$clog2(DEPTH)-1:0] read_address,
    output logic [BITS-1:0] read_data
);
  (* no_rw_check *) logic [BITS-1:0] cells[DEPTH];

  always_ff @(posedge clk) begin
    if (read) read_data <= cells[read_address];
    if (write) cells[write_address] <= write_data;
  end
endmodule
