// One feature times several narrow weights, on one wide multiplier, a cycle later. The weights lie WEIGHT_SPACING bits
// apart, so neighbouring products overlap. The overlapping low bits are multiplied again in logic, and taken away.
module dla_shared_multiplier import dla_pkg::*; (
    input logic clk, valid,
    input logic signed [FEATURE_BITS-1:0] feature,
    input logic signed [WEIGHT_BITS-1:0] weights[PRODUCTS_PER_MULTIPLIER],
    output product_t products[PRODUCTS_PER_MULTIPLIER]
);
  localparam int OVERLAP = PRODUCT_BITS > WEIGHT_SPACING ? PRODUCT_BITS - WEIGHT_SPACING : 1;
  localparam int WIDE_BITS = PRODUCT_BITS + (PRODUCTS_PER_MULTIPLIER - 1) * WEIGHT_SPACING;
  typedef logic signed [WIDE_OPERAND_BITS-1:0] operand_t;

  operand_t operand;
  logic [WIDE_BITS-1:0] all;

  always_comb begin
    operand = '0;
    for (int n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) operand += operand_t'(weights[n]) << n * WEIGHT_SPACING;
  end
  always_ff @(posedge clk) if (valid) all <= WIDE_BITS'(operand) * WIDE_BITS'(feature);

  for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : part
    typedef logic [WIDE_BITS-n*WEIGHT_SPACING-1:0] rest_t;
    // This product, and those above it.
    rest_t rest;
    product_t product;

    if (n == 0) begin : lowest
      assign rest = all;
    end else begin : higher
      assign rest = rest_t'(part[n-1].rest >> WEIGHT_SPACING) - rest_t'(WIDE_BITS'(part[n-1].product) >>> WEIGHT_SPACING);
    end

    if (n == PRODUCTS_PER_MULTIPLIER - 1) begin : alone
      assign product = product_t'(rest);
    end else begin : overlapped
      logic [OVERLAP-1:0] next_low;
      always_ff @(posedge clk) if (valid) next_low <= OVERLAP'(feature) * OVERLAP'(weights[n+1]);
      assign product = product_t'(rest) - (product_t'(next_low) << WEIGHT_SPACING);
    end
    assign products[n] = product;
  end
endmodule
