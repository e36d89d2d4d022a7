// Spreads each step over its passes, and follows the filter slots: every tile of a block reads the same ones.
module dla_pass_issuer import dla_pkg::*; (
    input logic clk, rst, start,
    input compute_t op,
    input step_t step,
    output pe_control_t control,
    // Beside the control that ends a tile.
    output tile_tags_t tags
);
  typedef struct packed {
    line_t line;
    logic [2:0] column;
  } place_t;

  place_t place, next_place, block_place;
  tile_tags_t step_tags;
  logic ends_block;

  always_comb begin
    next_place = {place.line, place.column + 1'b1};
    if (op.mode == MODE_WINOGRAD || place.column == 3'(TILE_SLOTS - 1)) next_place = {place.line + 1'b1, 3'd0};
    ends_block = 0;
    for (int s = 0; s < TILE_SLOTS; s++) ends_block |= step.tags[s] >= BLOCK_END;
  end

  assign control.ends_step = control.valid && (op.mode == MODE_DEPTHWISE || control.pass == pass_t'(PASSES - 1));
  assign control.ends_tile = control.ends_step && step_tags[0] != NONE;
  assign tags = control.ends_step ? step_tags : '0;

  always_ff @(posedge clk) begin
    if (step.valid) begin
      control.valid <= 1;
      control.pass <= 0;
      control.column <= place.column;
      control.address <= filter_address_t'(place.line * PASSES);
      step_tags <= step.tags;
      place <= step.tags[0] == NONE || ends_block ? next_place : block_place;
      if (ends_block) block_place <= next_place;
    end else if (control.ends_step) begin
      control.valid <= 0;
    end else begin
      control.pass <= control.pass + 1'b1;
      control.address <= control.address + 1'b1;
    end
    if (start) {place, block_place} <= {2{line_t'(op.filter_line), 3'd0}};
    if (rst) control.valid <= 0;
  end
endmodule
