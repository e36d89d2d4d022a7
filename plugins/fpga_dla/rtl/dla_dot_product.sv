// C_VEC products for each of an element's filters, with an accumulator for each pass. In depthwise mode the weights
// are 0 but for one lane in each run of K_VEC, and each run feeds its own accumulator. `control[n]` belongs to the data
// n cycles after the inputs.
module dla_dot_product import dla_pkg::*; (
    input logic clk, rst, depthwise,
    input pe_control_t control[5],
    input features_t features,
    input weights_t [PRODUCTS_PER_MULTIPLIER-1:0] weights,
    // Three cycles after the step's last pass.
    input logic [PRODUCTS_PER_MULTIPLIER-1:0][PASSES-1:0][5:0] shifts,
    // Five cycles after the tile's last pass.
    output sum_t results[PRODUCTS_PER_MULTIPLIER][PASSES]
);
  localparam int DOT_BITS = PRODUCT_BITS + $clog2(C_VEC);
  localparam int TOP_SHIFT = TOP_EXPONENT - 13 - FEATURE_BITS + ACCUMULATOR_FRACTION + WEIGHT_SHIFT;
  typedef logic signed [DOT_BITS-1:0] dot_t;

  if (PRODUCTS_PER_MULTIPLIER > 1) begin : shared
    for (genvar l = 0; l < C_VEC; l++) begin : lane
      logic signed [WEIGHT_BITS-1:0] own_weights[PRODUCTS_PER_MULTIPLIER];
      product_t products[PRODUCTS_PER_MULTIPLIER];

      for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : filter
        assign own_weights[n] = weights[n][l];
      end
      dla_shared_multiplier multiplier (
          .clk, .valid(control[0].valid), .feature(features[l]), .weights(own_weights), .products);
    end
  end

  for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : filter
    // Registers are declared one by one, which Verilator simulates much faster than arrays of them.
    for (genvar l = 0; l < C_VEC; l++) begin : lane
      dot_t addend, run_so_far;

      if (IS_BINARY) begin : adds_or_subtracts
        // A subtraction is the complement, and a carry into the adder.
        logic signed [FEATURE_BITS-1:0] complement;
        logic carry;
        always_ff @(posedge clk) begin
          if (control[0].valid) {complement, carry} <= {features[l], 1'b0} ^ {(FEATURE_BITS + 1){weights[n][l]}};
        end
        assign addend = dot_t'(complement) + dot_t'({1'b0, carry});
      end else if (PRODUCTS_PER_MULTIPLIER > 1) begin : shares
        assign addend = dot_t'(shared.lane[l].products[n]);
      end else begin : multiplies
        product_t product;
        always_ff @(posedge clk) if (control[0].valid) product <= signed'(features[l]) * signed'(weights[n][l]);
        assign addend = dot_t'(product);
      end

      if (l % K_VEC == 0) begin : first
        assign run_so_far = addend;
      end else begin : next
        assign run_so_far = lane[l-1].run_so_far + addend;
      end
    end

    for (genvar p = 0; p < PASSES; p++) begin : pass
      localparam int LAST_LANE = p == PASSES - 1 ? C_VEC - 1 : (p + 1) * K_VEC - 1;
      dot_t run, runs_so_far, dot;
      sum_t term, sum, result;

      if (p == 0) begin : first
        assign runs_so_far = run;
      end else begin : next
        assign runs_so_far = pass[p-1].runs_so_far + run;
      end

      always_ff @(posedge clk) begin
        if (control[1].valid) run <= lane[LAST_LANE].run_so_far;
        if (control[2].valid && (depthwise || control[2].pass == p)) begin
          dot <= depthwise ? run : pass[PASSES-1].runs_so_far;
        end
        if (control[3].ends_step) term <= (sum_t'(dot) <<< TOP_SHIFT) >>> shifts[n][p];
        if (control[4].ends_tile) result <= sum + term;
        if (rst || control[4].ends_tile) sum <= '0;
        else if (control[4].ends_step) sum <= sum + term;
      end
      assign results[n][p] = result;
    end
  end
endmodule
