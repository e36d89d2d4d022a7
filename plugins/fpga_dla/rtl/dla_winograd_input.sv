// The input transform of F(4,3), in two cycles. It is exact, since the quantiser has left guard bits.
module dla_winograd_input import dla_pkg::*; (
    input logic clk, valid, enable,
    input features_t d[TILE_SLOTS],
    output features_t transformed[TILE_SLOTS]
);
  logic halfway;
  always_ff @(posedge clk) halfway <= valid;

  for (genvar l = 0; l < C_VEC; l++) begin : lane
    logic [FEATURE_BITS-1:0] t0, t1, t2, t3, t4, t5;

    always_ff @(posedge clk) begin
      if (valid) begin
        t0 <= enable ? d[0][l] - d[2][l] : d[0][l];
        t1 <= enable ? d[4][l] - (d[2][l] << 2) : d[1][l];
        t2 <= enable ? d[3][l] - (d[1][l] << 2) : d[2][l];
        t3 <= enable ? d[4][l] - d[2][l] : d[3][l];
        t4 <= enable ? d[3][l] - d[1][l] : d[4][l];
        t5 <= enable ? d[5][l] - d[3][l] : d[5][l];
      end
      if (halfway) begin
        transformed[0][l] <= enable ? (t0 << 2) + t3 : t0;
        transformed[1][l] <= enable ? t1 + t2 : t1;
        transformed[2][l] <= enable ? t1 - t2 : t2;
        transformed[3][l] <= enable ? t3 + (t4 << 1) : t3;
        transformed[4][l] <= enable ? t3 - (t4 << 1) : t4;
        transformed[5][l] <= enable ? t5 - (t4 << 2) : t5;
      end
    end
  end
endmodule
