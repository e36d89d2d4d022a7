// One link of the systolic array: filter caches, and a dot product for each slot of a tile. In the first pass its
// filters are those of the output lanes from FIRST_LANE on, and each further pass adds K_VEC.
// Features come two cycles after their control, and shifts five. Each goes on to the next element a cycle later.
module dla_processing_element import dla_pkg::*; #(
    parameter int FIRST_LANE = 0
) (
    input logic clk, rst,
    input mode_t mode,
    input filter_write_t filter_write,
    input word_t loaded_word,
    input pe_control_t control_in,
    input features_t [TILE_SLOTS-1:0] features_in,
    input shifts_t [TILE_SLOTS-1:0] shifts_in,
    output pe_control_t control_out,
    output features_t [TILE_SLOTS-1:0] features,
    output shifts_t [TILE_SLOTS-1:0] shifts,
    // A tile's results, one a cycle, from eleven cycles after its last `control_in`.
    output sum_t sums[PRODUCTS_PER_MULTIPLIER][PASSES]
);
  function automatic weights_t weights_of(logic [$bits(word_t)-1:0] word, int filter);
    for (int lane = 0; lane < C_VEC; lane++) begin
      weights_of[lane] = word[(filter%FILTERS_PER_WORD*C_VEC+lane+1)*STORED_WEIGHT_BITS-1-:WEIGHT_BITS];
    end
  endfunction

  typedef weights_t [PRODUCTS_PER_MULTIPLIER-1:0] filters_t;

  function automatic filters_t own_lanes();
    for (int n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin
      for (int lane = 0; lane < C_VEC; lane++) own_lanes[n][lane] = lane % K_VEC == FIRST_LANE + n ? '1 : '0;
    end
  endfunction

  localparam filters_t OWN_LANES = own_lanes();

  pe_control_t selecting;
  pe_control_t control[5];
  filters_t cached[TILE_SLOTS];
  sum_t results[PRODUCTS_PER_MULTIPLIER][PASSES][TILE_SLOTS];
  slot_index_t index;

  always_ff @(posedge clk) begin
    control_out <= rst ? '0 : control_in;
    selecting <= rst ? '0 : control_out;
    control[0] <= rst ? '0 : selecting;
    for (int n = 1; n < 5; n++) control[n] <= rst ? '0 : control[n-1];
    if (rst || control[4].ends_tile) index <= 0;
    else if (index != slot_index_t'(TILE_SLOTS - 1)) index <= index + 1'b1;
    if (selecting.valid && selecting.pass == 0) features <= features_in;
    if (control[2].ends_step) shifts <= shifts_in;
  end

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    filters_t weights;
    logic [PRODUCTS_PER_MULTIPLIER-1:0][PASSES-1:0][5:0] own_shifts;
    sum_t own_results[PRODUCTS_PER_MULTIPLIER][PASSES];

    for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : filter
      dla_ram #(.BITS($bits(weights_t)), .DEPTH(FILTER_DEPTH)) cache (
          .clk,
          .write(filter_write.elements[FIRST_LANE+n] && filter_write.column == s),
          .write_address(filter_write.address), .write_data(weights_of(loaded_word, FIRST_LANE + n)),
          .read(control_out.valid), .read_address(control_out.address), .read_data(cached[s][n]));

      for (genvar p = 0; p < PASSES; p++) begin : pass
        assign own_shifts[n][p] = shifts[s][(p*K_VEC+FIRST_LANE+n)%C_VEC];
        assign results[n][p][s] = own_results[n][p];
      end
    end

    always_ff @(posedge clk) begin
      if (selecting.valid) begin
        if (is_depthwise(mode)) weights <= cached[selecting.column] & OWN_LANES;
        else if (spreads_over_slots(mode)) weights <= cached[s];
        else weights <= cached[selecting.column];
      end
    end

    dla_dot_product dot_product (
        .clk, .rst, .depthwise(is_depthwise(mode)), .control, .features(features[s]), .weights, .shifts(own_shifts),
        .results(own_results));
  end

  for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : filter
    for (genvar p = 0; p < PASSES; p++) begin : pass
      if (HAS_WINOGRAD) begin : winograd
        dla_winograd_output transform (.clk, .enable(is_winograd(mode)), .index, .m(results[n][p]), .sum(sums[n][p]));
      end else begin : no_winograd
        dla_delay #(.BITS(ACCUMULATOR_BITS), .CYCLES(3)) wait_alike (
            .clk, .rst(1'b0), .early(results[n][p][index]), .late(sums[n][p]));
      end
    end
  end
endmodule
