// Turns a step's words into integers that share an exponent: a word's lanes in direct mode, all six words' in
// Winograd mode, and none in depthwise mode. Outputs stay until the next step's replace them.
module dla_quantiser import dla_pkg::*; (
    input logic clk, valid,
    input mode_t mode,
    input stored_word_t words[TILE_SLOTS],
    // Two cycles later.
    output shifts_t [TILE_SLOTS-1:0] shifts,
    // Four cycles later.
    output features_t [TILE_SLOTS-1:0] features
);
  logic [3:1] busy;
  logic [4:0] word_top[TILE_SLOTS];
  logic [4:0] tile_top;

  function automatic logic [4:0] larger(logic [4:0] a, logic [4:0] b);
    return a > b ? a : b;
  endfunction

  function automatic logic [4:0] top_exponent(stored_word_t word);
    logic [4:0] fields[C_VEC];
    for (int lane = 0; lane < C_VEC; lane++) fields[lane] = word[lane][MANTISSA_BITS+:5];
    for (int span = C_VEC / 2; span > 0; span /= 2) begin
      for (int lane = 0; lane < span; lane++) fields[lane] = larger(fields[lane], fields[lane+span]);
    end
    return exponent_of(fields[0]);
  endfunction

  always_ff @(posedge clk) busy <= {busy[2:1], valid};

  if (HAS_WINOGRAD) begin : winograd
    assign tile_top = larger(larger(larger(word_top[0], word_top[1]), larger(word_top[2], word_top[3])),
                             larger(word_top[4], word_top[5]));
  end else begin : no_winograd
    assign tile_top = '0;
  end

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    stored_word_t word;
    logic [5:0] shared;

    always_ff @(posedge clk) begin
      if (valid) begin
        word <= words[s];
        word_top[s] <= top_exponent(words[s]);
      end
    end
    assign shared = is_winograd(mode) ? 6'(tile_top) + 6'(WINOGRAD_GUARD_BITS) : 6'(word_top[s]);

    for (genvar l = 0; l < C_VEC; l++) begin : lane
      parts_t x;
      logic [5:0] exponent;
      logic negative;
      // With one more bit, for rounding.
      logic [FEATURE_BITS-1:0] aligned;

      always_ff @(posedge clk) begin
        if (busy[1]) begin
          x <= parts_of(widened(word[l]));
          exponent <= is_depthwise(mode) ? 6'(exponent_of(word[l][MANTISSA_BITS+:5])) : shared;
        end
        if (busy[2]) begin
          negative <= x.negative;
          aligned <= FEATURE_BITS'({x.mantissa, FEATURE_BITS'(0)} >> 11) >> (exponent - 6'(x.exponent));
        end
        if (busy[3]) begin
          features[s][l] <= ((aligned >> 1) ^ {FEATURE_BITS{negative}}) + FEATURE_BITS'(aligned[0] != negative);
        end
      end
      assign shifts[s][l] = 6'(TOP_EXPONENT) - exponent;
    end
  end
endmodule
