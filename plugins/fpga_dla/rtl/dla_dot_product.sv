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

  // Registers are declared one by one, which Verilator simulates much faster than arrays of them.
  for (genvar l = 0; l < C_VEC; l++) begin : lane
    product_t product;
    dot_t run_so_far;

    always_ff @(posedge clk) if (control[0].valid) product <= signed'(features[l]) * signed'(weights[l]);
    if (l % K_VEC == 0) begin : first
      assign run_so_far = dot_t'(product);
    end else begin : next
      assign run_so_far = lane[l-1].run_so_far + dot_t'(product);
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
      if (control[2].valid && (depthwise || control[2].pass == p)) dot <= depthwise ? run : pass[PASSES-1].runs_so_far;
      if (control[3].ends_step) term <= (sum_t'(dot) <<< TOP_SHIFT) >>> shifts[p];
      if (control[4].ends_tile) result <= sum + term;
      if (rst || control[4].ends_tile) sum <= '0;
      else if (control[4].ends_step) sum <= sum + term;
    end
    assign results[p] = result;
  end
endmodule
