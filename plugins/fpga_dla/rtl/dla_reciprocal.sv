// 1 / value, as quotient * 2^-places, in nineteen cycles. The value is at least 2^32.
module dla_reciprocal (
    input logic clk,
    input logic [54:0] value,
    output logic [16:0] quotient,
    output logic [6:0] places
);
  localparam int BITS = 17;

  typedef struct packed {
    logic [BITS-1:0] divisor, remainder, quotient;
  } division_t;

  // One more bit of (2^33 - 1) / divisor.
  function automatic division_t step(division_t x);
    logic [BITS:0] grown = {x.remainder, 1'b1};
    logic goes = grown >= {1'b0, x.divisor};
    return {x.divisor, BITS'(goes ? grown - {1'b0, x.divisor} : grown), BITS'({x.quotient, goes})};
  endfunction

  logic [54:0] measured;
  logic [5:0] dropped;
  division_t division[BITS+1];

  always_ff @(posedge clk) begin
    measured <= value;
    dropped <= 16;
    for (int top = 33; top < $bits(value); top++) if (value[top]) dropped <= 6'(top + 1 - BITS);
    division[0] <= {BITS'(measured >> dropped), BITS'(16'hFFFF), BITS'(0)};
    for (int i = 0; i < BITS; i++) division[i+1] <= step(division[i]);
  end

  assign quotient = division[BITS].quotient;
  dla_delay #(.BITS(7), .CYCLES(BITS + 1)) places_delay (
      .clk, .rst(1'b0), .early(7'(dropped) + 7'd33), .late(places));
endmodule
