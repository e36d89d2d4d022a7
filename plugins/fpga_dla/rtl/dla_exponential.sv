// e^x as a power of two with no limit of range: power * 2^(whole - 2^18 - 16). Both are 0 if x is not `present`.
module dla_exponential import dla_pkg::*; (
    input logic clk,
    // Bit i is set i cycles after x came.
    input logic [3:0] valid,
    input half_t x,
    input logic present,
    // Two cycles later.
    output logic [18:0] whole,
    // Four cycles later.
    output logic [16:0] power
);
  localparam logic signed [17:0] LOG2_E = 94548;

  // 2^(i / steps) for each i below 64, with 16 bits of fraction.
  function automatic logic [63:0][16:0] powers(real steps);
    for (int i = 0; i < 64; i++) powers[i] = 17'($rtoi(2.0 ** (16.0 + i / steps) + 0.5));
  endfunction
  localparam logic [63:0][16:0] COARSE = powers(64.0), FINE = powers(4096.0);

  logic signed [28:0] product;
  logic [4:0] exponent;
  logic [11:0] fraction;
  logic [16:0] coarse, fine;
  logic [2:1] counts;

  always_ff @(posedge clk) begin
    if (valid[0]) begin
      automatic parts_t parts = parts_of(x);
      automatic logic signed [11:0] mantissa = parts.negative ? -12'(parts.mantissa) : 12'(parts.mantissa);
      product <= mantissa * LOG2_E;
      exponent <= parts.exponent;
      counts[1] <= present;
    end
    if (valid[1]) begin
      automatic logic signed [30:0] logarithm = signed'({product, 2'b0}) >>> ~exponent;
      whole <= counts[1] ? {!logarithm[30], logarithm[29:12]} : '0;
      fraction <= logarithm[11:0];
      counts[2] <= counts[1];
    end
    if (valid[2]) begin
      coarse <= counts[2] ? COARSE[fraction[11:6]] : '0;
      fine <= FINE[fraction[5:0]];
    end
    if (valid[3]) power <= 17'(34'(coarse) * 34'(fine) >> 16);
  end
endmodule
