// Cuts runs of words into read bursts. None crosses a multiple of BURST_WORDS, and so none crosses a 4 KB page.
module dla_bursts import dla_pkg::*; #(
    parameter int COUNT_BITS = 1
) (
    input logic clk, rst,
    input logic run_valid,
    output logic run_taken,
    input memory_address_t run_address,
    input logic [COUNT_BITS-1:0] run_words,
    output logic valid,
    input logic taken,
    output memory_address_t address,
    output logic [$clog2(BURST_WORDS):0] words
);
  localparam int BITS = $clog2(BURST_WORDS);

  logic [COUNT_BITS-1:0] left;
  logic [BITS:0] room;
  logic ends_run;

  assign room = (BITS + 1)'(BURST_WORDS) - {1'b0, address[BITS-1:0]};
  assign ends_run = left <= COUNT_BITS'(room);
  assign words = ends_run ? left[BITS:0] : room;
  assign run_taken = run_valid && (!valid || (taken && ends_run));

  always_ff @(posedge clk) begin
    if (run_taken) begin
      {valid, address, left} <= {1'b1, run_address, run_words};
    end else if (taken) begin
      valid <= !ends_run;
      address <= {address[$bits(address)-1:BITS] + 1'b1, BITS'(0)};
      left <= left - COUNT_BITS'(room);
    end
    if (rst) valid <= 0;
  end
endmodule
