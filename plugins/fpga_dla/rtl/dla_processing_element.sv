// One link of the systolic array: a filter cache and six dot products, for output lanes INDEX, INDEX + K_VEC and so on.
// Features come two cycles after their control, and shifts five. Each goes on to the next element a cycle later.
module dla_processing_element import dla_pkg::*; #(
    parameter int INDEX = 0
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
    output sum_t sums[PASSES]
);
  typedef logic [C_VEC-1:0][WEIGHT_BITS-1:0] weights_t;

  function automatic weights_t weights_of(word_t word);
    for (int lane = 0; lane < C_VEC; lane++) weights_of[lane] = word[lane][WEIGHT_BITS-1:0];
  endfunction

  function automatic weights_t own_lanes();
    for (int lane = 0; lane < C_VEC; lane++) own_lanes[lane] = lane % K_VEC == INDEX ? '1 : '0;
  endfunction

  localparam weights_t OWN_LANES = own_lanes();

  pe_control_t selecting;
  pe_control_t control[5];
  weights_t cached[TILE_SLOTS];
  sum_t results[PASSES][TILE_SLOTS];
  logic [2:0] index;

  always_ff @(posedge clk) begin
    control_out <= rst ? '0 : control_in;
    selecting <= rst ? '0 : control_out;
    control[0] <= rst ? '0 : selecting;
    for (int n = 1; n < 5; n++) control[n] <= rst ? '0 : control[n-1];
    if (rst || control[4].ends_tile) index <= 0;
    else if (index != 3'(TILE_SLOTS - 1)) index <= index + 1'b1;
    if (selecting.valid && selecting.pass == 0) features <= features_in;
    if (control[2].ends_step) shifts <= shifts_in;
  end

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    weights_t weights;
    logic [PASSES-1:0][5:0] own_shifts;
    sum_t own_results[PASSES];

    dla_ram #(.BITS($bits(weights_t)), .DEPTH(FILTER_DEPTH)) cache (
        .clk,
        .write(filter_write.elements[INDEX] && filter_write.column == s),
        .write_address(filter_write.address), .write_data(weights_of(loaded_word)),
        .read(control_out.valid), .read_address(control_out.address), .read_data(cached[s]));

    always_ff @(posedge clk) begin
      if (selecting.valid) begin
        if (mode == MODE_DEPTHWISE) weights <= cached[selecting.column] & OWN_LANES;
        else if (mode == MODE_WINOGRAD) weights <= cached[s];
        else weights <= cached[selecting.column];
      end
    end

    dla_dot_product dot_product (
        .clk, .rst, .depthwise(mode == MODE_DEPTHWISE), .control, .features(features[s]), .weights,
        .shifts(own_shifts), .results(own_results));

    for (genvar p = 0; p < PASSES; p++) begin : pass
      assign own_shifts[p] = shifts[s][(p*K_VEC+INDEX)%C_VEC];
      assign results[p][s] = own_results[p];
    end
  end

  for (genvar p = 0; p < PASSES; p++) begin : pass
    dla_winograd_output transform (.clk, .enable(mode == MODE_WINOGRAD), .index, .m(results[p]), .sum(sums[p]));
  end
endmodule
