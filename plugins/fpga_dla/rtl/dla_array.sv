// From the feeder's steps to a stream of sums: quantiser, input transform and the chain of processing elements.
module dla_array import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input filter_write_t filter_write,
    input word_t loaded_word,
    input step_t step,
    input word_t words[TILE_SLOTS],
    output tag_t tag,
    output sum_t sums[C_VEC]
);
  features_t quantised[TILE_SLOTS];
  shifts_t early_shifts[TILE_SLOTS];
  step_t late_step;
  logic quantised_valid;
  tile_tags_t issued_tags, finished_tags;
  // Entry k enters element k.
  pe_control_t control[K_VEC+1];
  features_t features[K_VEC+1][TILE_SLOTS];
  shifts_t shifts[K_VEC+1][TILE_SLOTS];

  dla_quantiser quantiser (
      .clk, .valid(step.valid), .mode(op.mode), .words, .shifts(early_shifts), .features(quantised));
  dla_delay #(.BITS($bits(step_t)), .CYCLES(3)) step_delay (.clk, .rst, .early(step), .late(late_step));
  always_ff @(posedge clk) quantised_valid <= late_step.valid;
  dla_winograd_input transform (
      .clk, .valid(quantised_valid), .enable(op.mode == MODE_WINOGRAD), .d(quantised), .transformed(features[0]));
  dla_pass_issuer issuer (.clk, .rst, .start, .op, .step(late_step), .control(control[0]), .tags(issued_tags));

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    dla_delay #(.BITS($bits(shifts_t)), .CYCLES(7)) shift_delay (
        .clk, .rst(1'b0), .early(early_shifts[s]), .late(shifts[0][s]));
  end

  for (genvar k = 0; k < K_VEC; k++) begin : element
    sum_t skewed[PASSES];

    dla_processing_element #(.INDEX(k)) pe (
        .clk, .rst, .mode(op.mode), .filter_write, .loaded_word, .control_in(control[k]), .features_in(features[k]),
        .shifts_in(shifts[k]), .control_out(control[k+1]), .features(features[k+1]), .shifts(shifts[k+1]),
        .sums(skewed));

    for (genvar p = 0; p * K_VEC + k < C_VEC; p++) begin : pass
      dla_delay #(.BITS(ACCUMULATOR_BITS), .CYCLES(K_VEC - k)) deskew (
          .clk, .rst(1'b0), .early(skewed[p]), .late(sums[p*K_VEC+k]));
    end
  end

  dla_delay #(.BITS($bits(tile_tags_t)), .CYCLES(9 + K_VEC)) tag_delay (
      .clk, .rst, .early(issued_tags), .late(finished_tags));
  dla_tag_queue tag_queue (.clk, .rst, .tags(finished_tags), .tag);
endmodule
