// The input transform of F(4,3), in two cycles. It is exact, since the quantiser has left guard bits.
module dla_winograd_input import dla_pkg::*; (
    input logic clk, valid, enable,
    input features_t [TILE_SLOTS-1:0] d,
    output features_t [TILE_SLOTS-1:0] transformed
);
  logic halfway;
  features_t [TILE_SLOTS-1:0] plain;

  always_ff @(posedge clk) begin
    halfway <= valid;
    if (valid) plain <= d;
  end

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    logic [FEATURE_BITS-1:0] t0, t1, t2, t3, t4, t5;

    always_ff @(posedge clk) begin
      if (valid && enable) begin
        t0 <= d[0][l] - d[2][l];
        t1 <= d[4][l] - (d[2][l] << 2);
        t2 <= d[3][l] - (d[1][l] << 2);
        t3 <= d[4][l] - d[2][l];
        t4 <= d[3][l] - d[1][l];
        t5 <= d[5][l] - d[3][l];
      end
      if (halfway) begin
        transformed[0][l] <= enable ? (t0 << 2) + t3 : plain[0][l];
        transformed[1][l] <= enable ? t1 + t2 : plain[1][l];
        transformed[2][l] <= enable ? t1 - t2 : plain[2][l];
        transformed[3][l] <= enable ? t3 + (t4 << 1) : plain[3][l];
        transformed[4][l] <= enable ? t3 - (t4 << 1) : plain[4][l];
        transformed[5][l] <= enable ? t5 - (t4 << 2) : plain[5][l];
      end
    end
  end
endmodule
