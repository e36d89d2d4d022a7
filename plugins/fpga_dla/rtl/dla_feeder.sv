// Reads each step of each tile from the stream buffer, and pads it. Nothing after it ever stalls, so it also keeps the
// pace: steps lie PASSES cycles apart where the array needs that, and tiles end TILE_SLOTS cycles apart.
module dla_feeder import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    // No tile may end.
    input logic hold,
    output logic [TILE_SLOTS-1:0] read,
    output buffer_address_t read_address[TILE_SLOTS],
    input logic [TILE_SLOTS-1:0] read_granted,
    input stored_word_t read_word[TILE_SLOTS],
    output step_t step,
    output stored_word_t words[TILE_SLOTS]
);
  slot_t [TILE_SLOTS-1:0] next_tile, tile;
  logic next_ready, has_tile, take, advance, completes;
  tag_t loop_tag;
  buffer_address_t offset;
  logic [15:0] dy, dx;
  step_t reading, arriving;
  pass_t step_pause;
  slot_index_t tile_pause;

  dla_tiler tiler (.clk, .rst, .start, .op, .ready(next_ready), .tile(next_tile), .take);

  dla_loops loops (
      .clk, .start, .advance, .tag(loop_tag),
      .counts({IS_BINARY && op.twice ? 16'd2 : 16'd1, op.depth, 16'(op.tap_rows), 16'(op.tap_columns)}));
  dla_walk offsets (
      .clk, .start, .advance, .tag(loop_tag), .base('0), .block_stride('0), .image_stride(op.depth_stride),
      .row_stride(op.tap_row_stride), .column_stride(op.tap_column_stride), .address(offset));
  dla_coordinates taps (
      .clk, .start, .advance, .tag(loop_tag), .y_start('0), .y_step(op.tap_y_step), .x_start('0),
      .x_step(op.tap_x_step), .y(dy), .x(dx));

  assign completes = reading.valid && read == read_granted && step_pause == 0 &&
                     (reading.tags[0] == NONE || (tile_pause == 0 && !hold));
  assign advance = has_tile && (!reading.valid || completes);
  assign take = next_ready && (!has_tile || (advance && loop_tag == LAST));

  always_ff @(posedge clk) begin
    if (advance && loop_tag == LAST) has_tile <= 0;
    if (take) {has_tile, tile} <= {1'b1, next_tile};

    read <= read & ~read_granted;
    if (step_pause != 0) step_pause <= step_pause - 1'b1;
    if (tile_pause != 0) tile_pause <= tile_pause - 1'b1;
    if (completes) begin
      reading.valid <= 0;
      if (op.mode == MODE_DIRECT || spreads_over_slots(op.mode)) step_pause <= pass_t'(PASSES - 1);
      if (reading.tags[0] != NONE) tile_pause <= slot_index_t'(TILE_SLOTS - 1);
    end
    if (advance) begin
      reading.valid <= 1;
      for (int s = 0; s < TILE_SLOTS; s++) begin
        read[s] <= tile[s].read;
        reading.tags[s] <= loop_tag == LAST ? tile[s].tag : NONE;
      end
    end
    step <= arriving;
    if (rst) {has_tile, read, reading, step_pause, tile_pause, step} <= '0;
  end

  dla_delay #(.BITS($bits(step_t)), .CYCLES(3)) read_latency (
      .clk, .rst, .early(completes ? reading : '0), .late(arriving));

  for (genvar s = 0; s < TILE_SLOTS; s++) begin : slot
    logic [15:0] y, x;
    logic used, is_inside;

    always_ff @(posedge clk) begin
      if (advance) begin
        read_address[s] <= tile[s].address + offset;
        y <= tile[s].y + dy;
        x <= tile[s].x + dx;
        used <= tile[s].read;
      end
      if (arriving.valid) begin
        if (is_inside) words[s] <= read_word[s];
        else words[s] <= op.mode == MODE_MAXIMUM ? {C_VEC{top_bits(HALF_LOWEST)}} : '0;
      end
    end

    dla_delay #(.CYCLES(3)) read_latency (
        .clk, .rst(1'b0), .early(used && y < op.y_limit && x < op.x_limit), .late(is_inside));
  end
endmodule
