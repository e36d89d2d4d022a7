// From the feeder's steps to a stream of sums: quantiser, input transform and the chain of processing elements.
module dla_array import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input filter_write_t filter_write,
    input word_t loaded_word,
    input step_t step,
    input stored_word_t words[TILE_SLOTS],
    output tag_t tag,
    output sum_t sums[C_VEC]
);
  features_t [TILE_SLOTS-1:0] quantised, first_features;
  shifts_t [TILE_SLOTS-1:0] early_shifts, first_shifts;
  step_t late_step;
  tile_tags_t issued_tags, finished_tags;
  pe_control_t first_control;

  dla_quantiser quantiser (
      .clk, .valid(step.valid), .mode(op.mode), .words, .shifts(early_shifts), .features(quantised));
  dla_delay #(.BITS($bits(step_t)), .CYCLES(3)) step_delay (.clk, .rst, .early(step), .late(late_step));
  if (HAS_WINOGRAD) begin : winograd
    logic valid;
    always_ff @(posedge clk) valid <= late_step.valid;
    dla_winograd_input transform (
        .clk, .valid, .enable(is_winograd(op.mode)), .d(quantised), .transformed(first_features));
  end else begin : no_winograd
    dla_delay #(.BITS($bits(quantised)), .CYCLES(2)) wait_alike (
        .clk, .rst(1'b0), .early(quantised), .late(first_features));
  end
  dla_pass_issuer issuer (.clk, .rst, .start, .op, .step(late_step), .control(first_control), .tags(issued_tags));

  dla_delay #(.BITS($bits(first_shifts)), .CYCLES(7)) shift_delay (
      .clk, .rst(1'b0), .early(early_shifts), .late(first_shifts));

  for (genvar k = 0; k < ELEMENTS; k++) begin : element
    pe_control_t control_in, control;
    features_t [TILE_SLOTS-1:0] features_in, features;
    shifts_t [TILE_SLOTS-1:0] shifts_in, shifts;
    sum_t skewed[PRODUCTS_PER_MULTIPLIER][PASSES];

    if (k == 0) begin : first
      assign control_in = first_control;
      assign features_in = first_features;
      assign shifts_in = first_shifts;
    end else begin : next
      assign control_in = element[k-1].control;
      assign features_in = element[k-1].features;
      assign shifts_in = element[k-1].shifts;
    end

    dla_processing_element #(.FIRST_LANE(k * PRODUCTS_PER_MULTIPLIER)) pe (
        .clk, .rst, .mode(op.mode), .filter_write, .loaded_word, .control_in, .features_in, .shifts_in,
        .control_out(control), .features, .shifts, .sums(skewed));

    for (genvar n = 0; n < PRODUCTS_PER_MULTIPLIER; n++) begin : filter
      for (genvar l = k * PRODUCTS_PER_MULTIPLIER + n; l < C_VEC; l += K_VEC) begin : lane
        dla_delay #(.BITS(ACCUMULATOR_BITS), .CYCLES(ELEMENTS - k)) deskew (
            .clk, .rst(1'b0), .early(skewed[n][l/K_VEC]), .late(sums[l]));
      end
    end
  end

  dla_delay #(.BITS($bits(tile_tags_t)), .CYCLES(10 + ELEMENTS)) tag_delay (
      .clk, .rst, .early(issued_tags), .late(finished_tags));
  dla_tag_queue tag_queue (.clk, .rst, .tags(finished_tags), .tag);
endmodule
