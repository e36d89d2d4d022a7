// C_VEC multipliers, with an accumulator for each pass. In depthwise mode the weights are 0 but for one lane in each
// run of K_VEC, and each run feeds its own accumulator. `control[n]` belongs to the data n cycles after the inputs.
module dla_dot_product import dla_pkg::*; (
    input logic clk, rst, depthwise,
    input pe_control_t control[5],
    input features_t features,
    input logic [C_VEC-1:0][WEIGHT_BITS-1:0] weights,
    // Three cycles after the step's last pass.
    input logic [PASSES-1:0][5:0] shifts,
    // Five cycles after the tile's last pass.
    output sum_t results[PASSES]
);
  localparam int PRODUCT_BITS = FEATURE_BITS + WEIGHT_BITS;
  localparam int DOT_BITS = PRODUCT_BITS + $clog2(C_VEC);
  localparam int TOP_SHIFT = TOP_EXPONENT - 13 - FEATURE_BITS + ACCUMULATOR_FRACTION;
  typedef logic signed [PRODUCT_BITS-1:0] product_t;
  typedef logic signed [DOT_BITS-1:0] dot_t;

  product_t products[C_VEC];
  dot_t runs[PASSES];

  function automatic dot_t run_sum(int run);
    dot_t total = 0;
    for (int lane = run * K_VEC; lane < (run + 1) * K_VEC && lane < C_VEC; lane++) total += dot_t'(products[lane]);
    return total;
  endfunction

  function automatic dot_t whole_sum();
    dot_t total = 0;
    for (int run = 0; run < PASSES; run++) total += runs[run];
    return total;
  endfunction

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    always_ff @(posedge clk) if (control[0].valid) products[l] <= signed'(features[l]) * signed'(weights[l]);
  end

  for (genvar p = 0; p < PASSES; p++) begin : pass
    dot_t dot;
    sum_t term, sum;

    always_ff @(posedge clk) begin
      if (control[1].valid) runs[p] <= run_sum(p);
      if (control[2].valid && (depthwise || control[2].pass == p)) dot <= depthwise ? runs[p] : whole_sum();
      if (control[3].ends_step) term <= (sum_t'(dot) <<< TOP_SHIFT) >>> shifts[p];
      if (control[4].ends_tile) results[p] <= sum + term;
      if (rst || control[4].ends_tile) sum <= '0;
      else if (control[4].ends_step) sum <= sum + term;
    end
  end
endmodule
