// Everything between the reader and the writer: the stream buffer, and a compute's way from it through the crossbar.
module dla_datapath import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input word_t loaded_word,
    input logic load_write,
    input buffer_address_t load_address,
    output logic load_blocked,
    input filter_write_t filter_write,
    input bias_write_t bias_write,
    input table_write_t table_write,
    output tag_t tag,
    output stored_word_t word,
    output logic overflow,
    input logic hold, result_write,
    input buffer_address_t result_address
);
  // Read port 0 is the eltwise operand's, and the rest are the feeder's.
  logic [TILE_SLOTS:0] read, read_granted;
  buffer_address_t read_address[TILE_SLOTS+1], feeder_address[TILE_SLOTS];
  stored_word_t read_word[TILE_SLOTS+1], feeder_word[TILE_SLOTS], words[TILE_SLOTS];
  step_t step;
  tag_t sum_tag, rounded_tag, maximum_tag, crossbar_tag;
  sum_t sums[C_VEC];
  word_t rounded, maximum, operand, crossbar_word;
  logic around_array, sum_overflow, crossbar_overflow, narrow_overflow, unused_operand_grant;

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    assign read_address[s+1] = feeder_address[s];
    assign feeder_word[s] = read_word[s+1];
  end
  assign unused_operand_grant = read_granted[0];
  assign overflow = sum_overflow || crossbar_overflow || narrow_overflow;
  always_comb for (int l = 0; l < C_VEC; l++) operand[l] = widened(read_word[0][l]);
  always_ff @(posedge clk) around_array <= op.mode == MODE_MAXIMUM;

  dla_stream_buffer #(.READERS(TILE_SLOTS + 1)) buffer (
      .clk, .read, .read_address, .read_granted, .read_word, .write({load_write, result_write}),
      .write_address('{result_address, load_address}), .write_word('{word, stored_word_t'(loaded_word)}),
      .second_write_blocked(load_blocked));

  dla_feeder feeder (
      .clk, .rst, .start, .op, .hold, .read(read[TILE_SLOTS:1]), .read_address(feeder_address),
      .read_granted(read_granted[TILE_SLOTS:1]), .read_word(feeder_word), .step, .words);

  dla_array array (
      .clk, .rst, .start, .op, .filter_write, .loaded_word, .step(around_array ? '0 : step), .words, .tag(sum_tag),
      .sums);
  dla_bias bias (
      .clk, .rst, .start, .op, .bias_write, .loaded_word, .tag_in(sum_tag), .sums, .tag(rounded_tag), .word(rounded),
      .overflow(sum_overflow));
  dla_window_maximum window (.clk, .rst, .step(around_array ? step : '0), .words, .tag(maximum_tag), .word(maximum));

  dla_crossbar crossbar (
      .clk, .rst, .start, .op, .bias_write, .table_write, .loaded_word, .operand_read(read[0]),
      .operand_address(read_address[0]), .operand, .tag_in(maximum_tag | rounded_tag),
      .word_in(around_array ? maximum : rounded), .tag(crossbar_tag), .word(crossbar_word),
      .overflow(crossbar_overflow));

  if (STORED_FEATURE_BITS < LANE_BITS) begin : narrow_format
    dla_narrow narrow (
        .clk, .rst, .tag_in(crossbar_tag), .word_in(crossbar_word), .tag, .word, .overflow(narrow_overflow));
  end else begin : fp16
    assign tag = crossbar_tag;
    assign word = crossbar_word;
    assign narrow_overflow = 0;
  end
endmodule
