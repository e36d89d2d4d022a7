// Walks a compute's positions, one a cycle, and gathers them into tiles.
module dla_tiler import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    output logic ready,
    output slot_t [TILE_SLOTS-1:0] tile,
    input logic take
);
  logic running, closed, spreads, fills, advance;
  slot_index_t filled, last_output;
  tag_t tag;
  slot_t previous, here, next;

  assign spreads = spreads_over_slots(op.mode);
  assign last_output = is_vector(op.mode) ? '0 : slot_index_t'(WINOGRAD_OUTPUTS - 1);
  // A tile's first slot waits in `previous`, so that the walk need not know of `take`, which comes late in the cycle.
  assign fills = filled == 0 ? running : !ready;
  assign advance = fills && !closed;

  dla_loops loops (.clk, .start, .advance, .counts({op.blocks, op.images, op.height, op.width}), .tag);
  dla_walk walk (
      .clk, .start, .advance, .tag, .base(op.input_), .block_stride(op.input_block_stride),
      .image_stride(op.input_image_stride), .row_stride(op.input_row_stride),
      .column_stride(op.input_column_stride), .address(here.address));
  dla_coordinates coordinates (
      .clk, .start, .advance, .tag, .y_start(op.y_start), .y_step(op.y_step), .x_start(op.x_start),
      .x_step(op.x_step), .y(here.y), .x(here.x));

  assign here.read = spreads || !closed;
  assign here.tag = closed ? NONE : tag;

  // A Winograd or vector tile reads on along its row, past its outputs.
  always_comb begin
    next = here;
    if (spreads && closed) begin
      next.address = previous.address + op.input_column_stride;
      next.y = previous.y;
      next.x = previous.x + op.x_step;
    end
  end

  always_ff @(posedge clk) begin
    if (take) ready <= 0;
    if (fills) begin
      previous <= next;
      if (filled != 0) tile <= {next, previous, tile[TILE_SLOTS-2:1]};
      filled <= filled + 1'b1;
      if (tag >= (spreads ? ROW_END : BLOCK_END) || (spreads && filled == last_output)) closed <= 1;
      if (filled == slot_index_t'(TILE_SLOTS - 1)) {ready, filled, closed} <= {1'b1, slot_index_t'(0), 1'b0};
    end
    if (advance && tag == LAST) running <= 0;
    if (start) running <= 1;
    if (rst) {running, ready, filled, closed} <= '0;
  end
endmodule
