// A queue whose head is a register. DEPTH is a power of two, and the user never pushes when `stored` has reached it.
module dla_fifo #(
    parameter int BITS = 1,
    parameter int DEPTH = 2
) (
    input logic clk, rst,
    input logic push,
    input logic [BITS-1:0] tail,
    input logic pop,
    output logic has_head,
    output logic [BITS-1:0] head,
    // Entries behind the head.
    output logic [$clog2(DEPTH):0] stored
);
  logic [$clog2(DEPTH)-1:0] write_address, read_address;
  logic read;
  assign read = stored != 0 && (!has_head || pop);

  dla_ram #(.BITS(BITS), .DEPTH(DEPTH)) ram (
      .clk, .write(push), .write_address, .write_data(tail), .read, .read_address, .read_data(head));

  always_ff @(posedge clk) begin
    if (push) write_address <= write_address + 1'b1;
    if (read) read_address <= read_address + 1'b1;
    if (push != read) stored <= push ? stored + 1'b1 : stored - 1'b1;
    has_head <= read || (has_head && !pop);
    if (rst) {write_address, read_address, stored, has_head} <= '0;
  end
endmodule
